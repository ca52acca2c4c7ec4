package tensift

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	wire "tensift/internal/tensiftv1"
)

const (
	fewestPieces, mostParts = 4, 64
	shortTrip               = 4 * time.Millisecond
	// Parts begin once a stream has fallen behind this pace.
	headStart, briskChunk = 10 * time.Millisecond, 3 * time.Millisecond
	// What is on its way may take this long at the last rate, so a slow link gets few parts.
	mostQueued               = 1500 * time.Millisecond
	partTimeout, streamPause = 10 * time.Second, time.Second
	// No parts go for this long once one has missed a live upload, as most do behind a balancer.
	rest = time.Minute
)

// A piece is up to chunkBytes of an input.
type piece = *wire.UploadPartRequest

// A pace is what a client's uploads know of the link.
type pace struct {
	isNear  atomic.Bool  // An answer has come so soon that one stream fills the link.
	room    atomic.Int64 // The pieces that it moves in mostQueued, once an upload has been slow.
	uploads atomic.Int64 // In progress.

	noPartsUntil atomic.Pointer[time.Time]
}

func (p *pace) wantsParts() bool {
	until := p.noPartsUntil.Load()
	return !p.isNear.Load() && (until == nil || time.Now().After(*until))
}

// An upload sends the pieces of one ExecuteBidi call. On a long link its stream moves about 1 MiB in
// a round trip. So other pieces travel meanwhile as parts, each in an UploadPart call, starting from
// the far end.
type upload struct {
	channel *grpc.ClientConn
	pace    *pace
	pieces  []piece

	unsent     []int // The pieces that are neither delivered nor on their way, in order.
	front      int   // The stream has had all before this one.
	places     int64 // For parts.
	travelling int64 // The parts that have yet to be taken from outcomes.
	outcomes   chan outcome
	hasStrays  bool
	delivered  int64
	began      time.Time
}

type outcome struct {
	piece int
	err   error
}

// send fails as SendMsg does, and leaves no part running. The context is that of the stream.
func (u *upload) send(ctx context.Context, stream grpc.ClientStream) error {
	u.pace.uploads.Add(1)
	defer u.pace.uploads.Add(-1)
	u.places, u.outcomes, u.began = mostParts, make(chan outcome, mostParts), time.Now()
	for i := range u.pieces {
		u.unsent = append(u.unsent, i)
	}
	if u.takesParts() {
		go u.probe(ctx)
	}
	partsCtx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for range u.travelling { // They read the caller's slices.
			<-u.outcomes
		}
	}()
	for u.runParts(partsCtx) {
		chunk := &wire.ExecuteBidiRequest_Chunk{Chunk: u.pieces[u.front].Chunk}
		if err := stream.SendMsg(&wire.ExecuteBidiRequest{Part: chunk}); err != nil {
			return err
		}
		// gRPC takes a message once the one before it has left.
		if u.front > 0 && len(u.pieces[u.front-1].Chunk.Data) == chunkBytes {
			u.noteDelivery()
		}
		if u.unsent[0] == u.front {
			u.unsent = u.unsent[1:]
		}
		u.front++
	}
	if u.hasStrays {
		until := time.Now().Add(rest)
		u.pace.noPartsUntil.Store(&until)
	}
	return nil
}

func (u *upload) takesParts() bool {
	return len(u.pieces) >= fewestPieces && !u.hasStrays && u.pace.wantsParts()
}

// probe times a health check. A stream is slow on a busy server too, where parts only add work.
func (u *upload) probe(ctx context.Context) {
	began := time.Now()
	err := u.channel.Invoke(ctx, "/grpc.health.v1.Health/Check", &emptypb.Empty{}, &emptypb.Empty{})
	if err == nil && time.Since(began) < shortTrip {
		u.pace.isNear.Store(true)
	}
}

// runParts says whether the stream has more to send. While parts are on their way it sends a chunk
// a second: enough not to be taken for stalled, and too little to take the connection's window
// from them. Its chunks come in order, so it may repeat some.
func (u *upload) runParts(ctx context.Context) bool {
	pause, isDue := time.After(streamPause), false
	for (!isDue || len(u.unsent) == 0) && u.sendParts(ctx) {
		select {
		case part := <-u.outcomes:
			u.settle(part)
		case <-pause:
			isDue = true
		}
	}
	return len(u.unsent) > 0
}

// sendParts says whether any are on their way.
func (u *upload) sendParts(ctx context.Context) bool {
	allowed := min(u.pace.room.Load(), u.places/u.pace.uploads.Load())
	for ; len(u.unsent) > 0 && u.travelling < allowed && u.takesParts(); u.travelling++ {
		last := u.unsent[len(u.unsent)-1]
		u.unsent = u.unsent[:len(u.unsent)-1]
		go func() {
			ctx, cancel := context.WithTimeout(ctx, partTimeout)
			defer cancel()
			u.outcomes <- outcome{last, u.channel.Invoke(ctx, service+"UploadPart", u.pieces[last], &emptypb.Empty{})}
		}()
	}
	return u.travelling > 0
}

func (u *upload) settle(part outcome) {
	u.travelling--
	if part.err == nil {
		u.noteDelivery()
		return
	}
	u.hasStrays = u.hasStrays || status.Code(part.err) == codes.NotFound
	u.places-- // So a server that takes no parts soon gets none.
	if part.piece >= u.front {
		at, _ := slices.BinarySearch(u.unsent, part.piece)
		u.unsent = slices.Insert(u.unsent, at, part.piece)
	}
}

func (u *upload) noteDelivery() {
	if u.delivered == 0 {
		// Until the upload had been admitted, which this shows, parts failed for nothing.
		u.places = mostParts
	}
	u.delivered++
	elapsed := max(time.Since(u.began), 1)
	if u.pace.room.Load() > 0 || elapsed > headStart+briskChunk*time.Duration(u.delivered) {
		u.pace.room.Store(u.delivered * int64(mostQueued) / int64(elapsed))
	}
}
