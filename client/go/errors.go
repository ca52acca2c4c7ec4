package tensift

import (
	"context"
	"fmt"
	"time"
)

// A Reason says why a call failed. Test for one with errors.Is(err, tensift.NotFound).
// docs/protocol.md explains each, and a newer server may give others.
type Reason string

// The reasons.
const (
	InvalidProgram    Reason = "INVALID_PROGRAM"
	InvalidTensor     Reason = "INVALID_TENSOR"
	WrongDtype        Reason = "WRONG_DTYPE"
	ShapeMismatch     Reason = "SHAPE_MISMATCH"
	InvalidAxis       Reason = "INVALID_AXIS"
	InvalidIndex      Reason = "INVALID_INDEX"
	InvalidValue      Reason = "INVALID_VALUE"
	ScalarOverflow    Reason = "SCALAR_OVERFLOW"
	LimitExceeded     Reason = "LIMIT_EXCEEDED"
	MemoryLimit       Reason = "MEMORY_LIMIT"
	ComputeLimit      Reason = "COMPUTE_LIMIT"
	ReplyTooLarge     Reason = "REPLY_TOO_LARGE"
	Overloaded        Reason = "OVERLOADED"
	TransferStalled   Reason = "TRANSFER_STALLED"
	DeviceUnavailable Reason = "DEVICE_UNAVAILABLE"
	DeviceFailed      Reason = "DEVICE_FAILED"
	NotFound          Reason = "NOT_FOUND"
	ValueLost         Reason = "VALUE_LOST"
	AlreadyExists     Reason = "ALREADY_EXISTS"
	VersionMismatch   Reason = "VERSION_MISMATCH"
	InvalidName       Reason = "INVALID_NAME"
	StoreFull         Reason = "STORE_FULL"
	NoDataDir         Reason = "NO_DATA_DIR"
	DiskFull          Reason = "DISK_FULL"
	StorageFailed     Reason = "STORAGE_FAILED"
	Unauthenticated   Reason = "UNAUTHENTICATED"
	PermissionDenied  Reason = "PERMISSION_DENIED"
	Stopped           Reason = "STOPPED"
	Cancelled         Reason = "CANCELLED"
	DeadlineExceeded  Reason = "DEADLINE_EXCEEDED"
	Internal          Reason = "INTERNAL"
	OutcomeUnknown    Reason = "OUTCOME_UNKNOWN"
	Unreachable       Reason = "UNREACHABLE"
)

func (r Reason) Error() string { return string(r) }

// An Error is what every failed call returns. Unless its reason is OutcomeUnknown, the call changed
// nothing.
type Error struct {
	Reason  Reason
	Message string

	cause      error         // The context's, if that ended the call.
	retryAfter time.Duration // What an overloaded server asked for.
	unsent     bool          // There was no connection to send the call on.
}

func (e *Error) Error() string { return "tensift: " + string(e.Reason) + ": " + e.Message }

// Unwrap gives the reason, and the context's error if that ended the call.
func (e *Error) Unwrap() []error {
	if e.cause == nil {
		return []error{e.Reason}
	}
	return []error{e.Reason, e.cause}
}

func errorf(reason Reason, format string, values ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, values...)}
}

// ended is the error for a context that is done.
func ended(cause error) *Error {
	if cause == context.DeadlineExceeded {
		return &Error{Reason: DeadlineExceeded, Message: "the call timed out", cause: cause}
	}
	return &Error{Reason: Cancelled, Message: "the call was cancelled", cause: cause}
}
