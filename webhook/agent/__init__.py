"""The node agent: compares what was granted with what runs, and only reports."""
