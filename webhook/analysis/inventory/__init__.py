"""Who holds which GPU, under a policy.

Admission needs two of its answers too, so those lie below: `Fleet.gpu_vendor` says what is a GPU, and
`demand.requests_of` how much of it a Pod takes.
"""
