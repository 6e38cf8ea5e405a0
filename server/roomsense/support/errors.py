"""The errors that users can act on."""


class RoomsenseError(Exception):
    """A failure whose message names the cause; the command line prints it without a traceback."""

    code = "server_fault"


class InputError(RoomsenseError, ValueError):
    """A frame, file or option that cannot be used. `code` is the protocol's error code."""

    def __init__(self, message: str, code: str = "bad_frame") -> None:
        super().__init__(message)
        self.code = code


class ModelError(RoomsenseError):
    """A model folder that cannot be loaded or run."""

    code = "model_failed"
