package tensift

import (
	"context"
	"errors"

	wire "tensift/internal/tensiftv1"
)

// The rest of a watch's message is for the text.
const watchInputBytes = 2 << 20

// execute picks the call by the rule in docs/protocol.md.
func (c *Client) execute(ctx context.Context, p *program) (*Reply, error) {
	if p.mistake != nil {
		return nil, p.mistake
	}
	if p.inputBytes() > chunkBytes {
		first := &wire.ExecuteBidiRequest{Part: &wire.ExecuteBidiRequest_Program{Program: p.request}}
		return c.fetch(ctx, call{method: "ExecuteBidi", request: first, pieces: p.pieces(), writes: p.writes}, streamedReply)
	}
	if !p.readsResident {
		reply, err := c.fetch(ctx, call{method: "Execute", request: p.whole(), writes: p.writes}, wholeReply)
		if !errors.Is(err, ReplyTooLarge) { // After that one, nothing was stored.
			return reply, err
		}
	}
	return c.fetch(ctx, call{method: "ExecuteStream", request: p.whole(), writes: p.writes}, streamedReply)
}

// nextAnswer makes a call for each answer, so that no stale one waits in a buffer.
func (c *Client) nextAnswer(ctx context.Context, p *program, seen map[string]int64) (*Reply, error) {
	if p.mistake != nil {
		return nil, p.mistake
	}
	if bytes := p.inputBytes(); bytes > watchInputBytes {
		return nil, errorf(LimitExceeded, "the watch's variables take %d bytes, and the limit is %d; make them resident tensors", bytes, watchInputBytes)
	}
	request := &wire.WatchRequest{Program: p.whole(), SeenVersions: seen, Once: true}
	return c.fetch(ctx, call{method: "Watch", request: request, endless: len(seen) > 0}, streamedReply)
}

func (c *Client) fetch(ctx context.Context, how call, read func(receiver) (*Reply, error)) (reply *Reply, err error) {
	err = c.connection.persist(ctx, how, func(receive receiver) (err error) {
		reply, err = read(receive)
		return err
	})
	return reply, err
}
