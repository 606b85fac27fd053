"""What front ends call: `Governed` for what anyone may do, and `Operator` for the rest.

Each command loads only the parts of the engine that it uses, so methods import the rare ones.
"""
