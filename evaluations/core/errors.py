"""The one error that a user can mend."""


class InputError(Exception):
    """Something a user gave is wrong. The message says where, why and what to do."""
