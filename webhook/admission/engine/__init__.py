"""needs() and review(): modes, exemptions, CREATE and UPDATE. The server, check and audit all call these."""
