"""Writes into manifests what the findings say, and changes no other byte."""
