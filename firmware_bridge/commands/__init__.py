"""The probe-* commands: entry points and their options."""
