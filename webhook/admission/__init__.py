"""The rules, the engine that runs them, and the init step that they inject."""
