package forge

import (
	"context"
	"time"
)

// Poll calls settled until it returns true or fails, for about six seconds at
// most. Hosts work out in the background whether a pull request can be merged,
// so an answer just after a push is provisional. Running out of time is no
// error: the caller goes on with the last answer.
func Poll(ctx context.Context, settled func() (bool, error)) error {
	for pause := 100 * time.Millisecond; ; pause *= 2 {
		if ok, err := settled(); ok || err != nil || pause > 4*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
