"""Parts of containers: in Helm values, patches, templates, and custom kinds with no Pod spec."""
