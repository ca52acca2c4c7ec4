package tensift

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

const service = "/tensift.v1.TensorService/"

// A server takes only so many calls on one channel, and the next would wait for a watch to end.
const watchesOnOneChannel = 64

// A connection makes gRPC calls, explains their failures, and repeats those that it may.
type connection struct {
	address string
	token   string
	retries int
	dial    func() (*grpc.ClientConn, error)
	channel *grpc.ClientConn

	pace       pace
	wasReached atomic.Bool
	closed     chan struct{}

	mutex   sync.Mutex
	watches map[*grpc.ClientConn]int // The other channels, and the calls on each.
}

// A call is a request to one of the service's methods, and how to treat it.
type call struct {
	method  string
	request proto.Message
	pieces  []piece // Those that follow the request of an upload.
	writes  bool
	endless bool // It waits for a change, so its retries are not counted.
}

// A receiver reads the next message of a reply. After the last it gives io.EOF.
type receiver func(proto.Message) error

func open(address string, options Options) (*connection, error) {
	address = strings.TrimSpace(address)
	target := address
	if !strings.HasPrefix(address, "unix:") {
		_, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, errorf(InvalidValue, "the address %q is neither HOST:PORT nor unix:PATH", address)
		}
		// Each attempt to connect then looks the name up, so a server may come back elsewhere.
		target = "passthrough:///" + address
	}
	token := strings.TrimSpace(options.Token) // One that was read from a file ends in a newline.
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return nil, errorf(InvalidValue, "the token must be one word of printable ASCII")
	}
	security := insecure.NewCredentials()
	if options.TLS != nil {
		security = credentials.NewTLS(options.TLS)
	}
	c := &connection{
		address: address,
		token:   token,
		retries: cmp.Or(options.Retries, 5),
		closed:  make(chan struct{}),
		watches: map[*grpc.ClientConn]int{},
	}
	c.dial = func() (*grpc.ClientConn, error) {
		channel, err := grpc.NewClient(target,
			grpc.WithTransportCredentials(security),
			grpc.WithNoProxy(),
			grpc.WithUserAgent("tensift-go"),
			// Calls fail between attempts to connect, and the default pause grows to two minutes.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           grpcbackoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: 5 * time.Second,
			}),
			// Drops a connection whose other end has died.
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: time.Minute}))
		if err != nil {
			return nil, errorf(InvalidValue, "the address %q will not do: %v", address, err)
		}
		return channel, nil
	}
	c.pace.isNear.Store(strings.HasPrefix(address, "unix:"))
	var err error
	c.channel, err = c.dial()
	return c, err
}

func (c *connection) close() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isClosed() {
		return nil
	}
	close(c.closed)
	err := c.channel.Close()
	for channel := range c.watches {
		err = errors.Join(err, channel.Close())
	}
	return err
}

func (c *connection) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// channelFor also gives what to call once the call is over.
func (c *connection) channelFor(how call) (*grpc.ClientConn, func(), error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isClosed() {
		return nil, nil, errorf(InvalidValue, "the client is closed")
	}
	if how.method != "Watch" {
		return c.channel, func() {}, nil
	}
	var channel *grpc.ClientConn
	for other, calls := range c.watches {
		if calls < watchesOnOneChannel {
			channel = other
		}
	}
	if channel == nil {
		var err error
		if channel, err = c.dial(); err != nil {
			return nil, nil, err
		}
	}
	c.watches[channel]++
	return channel, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.watches[channel]--
	}, nil
}

// ask makes a call of one message each way.
func (c *connection) ask(ctx context.Context, how call, response proto.Message) error {
	return c.persist(ctx, how, func(receive receiver) error { return receive.only(response) })
}

// only reads a reply of one message, and then its end.
func (receive receiver) only(message proto.Message) error {
	if err := receive(message); err != nil {
		return err
	}
	if err := receive(&emptypb.Empty{}); err != io.EOF {
		return cmp.Or[error](err, errorf(Internal, "the server sent a second reply"))
	}
	return nil
}

// persist repeats a call while that is safe and there is time.
func (c *connection) persist(ctx context.Context, how call, take func(receiver) error) error {
	channel, release, err := c.channelFor(how)
	if err != nil {
		return err
	}
	defer release()
	pauses := backoff{retries: c.retries, endless: how.endless}
	for ctx.Err() == nil && !c.isClosed() {
		failure := c.attempt(ctx, channel, how, take)
		if failure == nil {
			return nil
		}
		pause, mayRepeat := pauses.after(failure, c.wasReached.Load())
		// An attempt with next to no time left would report a timeout in place of the cause.
		if deadline, isSet := ctx.Deadline(); !mayRepeat || (isSet && time.Until(deadline) < pause+50*time.Millisecond) {
			return failure
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		case <-c.closed:
		}
	}
	return ended(ctx.Err())
}

// attempt makes every call as a stream, which alone shows whether it was sent.
func (c *connection) attempt(ctx context.Context, channel *grpc.ClientConn, how call, take func(receiver) error) *Error {
	headers, isUpload := c.headers(ctx), how.pieces != nil
	if isUpload {
		headers.Set("tensift-upload", rand.Text())
	}
	streamCtx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, headers))
	defer cancel()
	stream, err := channel.NewStream(streamCtx, &grpc.StreamDesc{ClientStreams: isUpload, ServerStreams: true}, service+how.method)
	if err != nil {
		return c.explainUnsent(ctx, err)
	}
	c.wasReached.Store(true)
	if how.writes {
		// This turns off gRPC's own repeat of a refused stream, which a proxy may have passed on.
		stream.Context()
	}
	if err = stream.SendMsg(how.request); err == nil && isUpload {
		err = (&upload{channel: channel, pace: &c.pace, pieces: how.pieces}).send(streamCtx, stream)
	}
	// io.EOF means that the server has ended the call, and receiving then finds out why.
	if err != nil && err != io.EOF {
		return c.explainUnsent(ctx, err)
	}
	_ = stream.CloseSend() // It never fails.
	var trailers metadata.MD
	err = take(func(message proto.Message) error {
		err := stream.RecvMsg(message)
		if err != nil {
			trailers = stream.Trailer()
		}
		return err
	})
	if err == nil {
		return nil
	}
	if len(trailers) == 0 && strings.Contains(err.Error(), afterGoAway) {
		return c.explainUnsent(ctx, err)
	}
	return c.explain(ctx, err, trailers, how.writes)
}

// headers takes from the context only those that a server logs. The rest may be for other services.
func (c *connection) headers(ctx context.Context) metadata.MD {
	given, _ := metadata.FromOutgoingContext(ctx)
	headers := metadata.MD{}
	for _, name := range []string{"x-request-id", "traceparent"} {
		headers.Set(name, given.Get(name)...)
	}
	if c.token != "" {
		headers.Set("authorization", "Bearer "+c.token)
	}
	return headers
}
