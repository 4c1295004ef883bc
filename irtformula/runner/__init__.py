"""CmdStan: installing it, compiling programs and running chains."""
