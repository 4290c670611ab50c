"""The only code that touches a host's internals: one subpackage per host."""
