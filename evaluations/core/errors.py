"""The one error that a user can mend."""


class InputError(Exception):
    """Something a user gave is wrong. The message says where, why and what to do."""


class ServerDown(Exception):
    """A shared server did not answer, so what came of the request is unknown."""
