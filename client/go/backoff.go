package tensift

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	pollPeriod   = 100 * time.Millisecond
)

// A backoff gives the pauses between the attempts of one call, by the rules in docs/protocol.md.
type backoff struct {
	retries   int
	endless   bool
	done      int
	pollUntil time.Time
}

// after says how long to wait, and whether the call may be repeated at all. A server that was never
// reached is taken to be absent, so that a wrong address fails at once. An attempt with no
// connection costs the server nothing, so it is made again and again through its pause.
func (b *backoff) after(failure *Error, serverWasReached bool) (time.Duration, bool) {
	growth := 2.0
	if failure.Reason == Unreachable && serverWasReached {
		growth = 3
	} else if failure.Reason != Overloaded {
		return 0, false
	}
	if failure.unsent && time.Now().Before(b.pollUntil) {
		return pollPeriod, true
	}
	if b.retries < 0 || (b.done >= b.retries && !b.endless) {
		return 0, false
	}
	longest := time.Duration(min(float64(firstPause)*math.Pow(growth, float64(b.done)), float64(longestPause)))
	pause := longest/2 + rand.N(longest/2)
	b.done++
	if !failure.unsent {
		return failure.retryAfter + pause, true
	}
	b.pollUntil = time.Now().Add(pause)
	return min(pause, pollPeriod), true
}
