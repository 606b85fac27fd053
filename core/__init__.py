"""What every other folder needs: errors, the home, text, masking and the shell reader.

It uses the standard library only, and every command loads it, so imports stay light.
"""
