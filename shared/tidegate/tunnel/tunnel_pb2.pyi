from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REPLY: _ClassVar[Kind]
    CANCEL: _ClassVar[Kind]
    CALL: _ClassVar[Kind]
    DRAIN: _ClassVar[Kind]
REPLY: Kind
CANCEL: Kind
CALL: Kind
DRAIN: Kind

class Frames(_message.Message):
    __slots__ = ("frames",)
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    frames: _containers.RepeatedCompositeFieldContainer[Frame]
    def __init__(self, frames: _Optional[_Iterable[_Union[Frame, _Mapping]]] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("exchange", "kind", "body", "more", "status", "identifier", "deployment", "timeout", "request")
    EXCHANGE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    IDENTIFIER_FIELD_NUMBER: _ClassVar[int]
    DEPLOYMENT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    exchange: int
    kind: int
    body: bytes
    more: bool
    status: int
    identifier: str
    deployment: str
    timeout: float
    request: str
    def __init__(self, exchange: _Optional[int] = ..., kind: _Optional[int] = ..., body: _Optional[bytes] = ..., more: _Optional[bool] = ..., status: _Optional[int] = ..., identifier: _Optional[str] = ..., deployment: _Optional[str] = ..., timeout: _Optional[float] = ..., request: _Optional[str] = ...) -> None: ...
