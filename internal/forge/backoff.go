package forge

import (
	"errors"
	"time"
)

// Backoff says whether a call that has failed attempt times is worth another,
// and when: after the host's Retry-After, else after a wait that doubles from
// half a second to about four minutes.
func Backoff(err error, attempt int) (wait time.Duration, retry bool) {
	api, ok := errors.AsType[*APIError](err)
	if !ok || !api.Temporary() {
		return 0, false
	}
	return max(api.RetryAfter, time.Second/4<<min(attempt, 10)), true
}
