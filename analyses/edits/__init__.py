"""The edits of a number's hidden state. A file in this folder that declares an `Edit` adds one."""
