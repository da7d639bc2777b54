"""Methods that the training loop does not train. Each is a `Procedure`."""
