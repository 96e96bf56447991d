"""The administrator's settings and exemptions."""
