"""One module a command: options in, result out."""
