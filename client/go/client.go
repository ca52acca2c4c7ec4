// Package tensift is the Go client of a tensift server. docs/go.md is its manual.
//
//	client, err := tensift.Connect("localhost:50051", nil)
//	high, err := client.Eval(ctx, "@points[@points[:, 2] > z]", tensift.Vars{"z": 0.5})
//	xyz := high.Data.([]float32)
package tensift

import (
	"cmp"
	"context"
	"crypto/tls"
	"iter"
	"time"

	wire "tensift/internal/tensiftv1"
)

// Options are the settings of a Client. The zero value suits a server with no tokens or TLS.
type Options struct {
	Token     string      // A bearer token.
	Namespace string      // That of resident tensors; by default "default".
	Device    string      // "cpu", "cuda" or "cuda:N"; by default the server picks.
	TLS       *tls.Config // If it is set, the client uses TLS.
	// Retries is how often to repeat a call that failed and is safe to repeat. Zero means five
	// times, and a negative number never.
	Retries int
}

// A Client may be used by any number of goroutines. A call's context gives its deadline and cancels
// it. The slices that it is given must not change until it returns.
type Client struct {
	namespace, device string
	connection        *connection
}

// Vars are the variables of a text. Each is a number, a bool, a slice, a Tensor or a Resident.
type Vars map[string]any

// A Resident among Vars stands for the resident tensor of that name.
type Resident string

// A Text is statements in NumPy's spelling. docs/text.md is the reference.
type Text struct {
	Source     string
	Vars       Vars
	Writes     bool             // Whether it may write resident tensors.
	IfVersions map[string]int64 // For some that it writes, the version that each must have.
}

// A Reply is the outcome of a Text.
type Reply struct {
	Results   []Tensor        // Its last expression, or each part of that if it is a tuple.
	Residents map[string]Info // The tensors that it used. One that it wrote has its new version.
	Appended  map[string]Rows // Where rows landed, by the tensor's name.
}

// Info describes a resident tensor.
type Info struct {
	Name    string
	Version int64  // Larger after each write.
	DType   string // NumPy's name, such as "float32".
	Shape   []int
	Device  string
	TTL     time.Duration // Until it is deleted. Zero means never.
}

// Rows are those from Start up to, and without, Stop.
type Rows struct{ Start, Stop int }

// PutOptions are the conditions and settings of a Put.
type PutOptions struct {
	IfVersion *int64 // Refuse with VersionMismatch unless the tensor has this version.
	IfAbsent  bool   // Refuse with AlreadyExists if there is such a tensor.
	// TTL deletes the tensor after that long, and zero never. Nil keeps an old tensor's time.
	TTL       *time.Duration
	Transient bool // Keep it off the disk, so that a restart loses it.
}

// Connect makes a client of the server at HOST:PORT or unix:PATH. The options may be nil. The first
// call connects, and fails with Unreachable if it cannot.
func Connect(address string, options *Options) (*Client, error) {
	if options == nil {
		options = &Options{}
	}
	connection, err := open(address, *options)
	if err != nil {
		return nil, err
	}
	return &Client{options.Namespace, options.Device, connection}, nil
}

// Close cancels the calls in flight. Resident tensors stay.
func (c *Client) Close() error { return c.connection.close() }

// Eval gives the one result of a text that writes nothing.
func (c *Client) Eval(ctx context.Context, text string, vars Vars) (Tensor, error) {
	return only(c.Run(ctx, Text{Source: text, Vars: vars}))
}

// Run runs a text as one request, of whose writes all land or none.
func (c *Client) Run(ctx context.Context, text Text) (*Reply, error) {
	return c.execute(ctx, c.program().withText(text))
}

// MaskedSelect gives the elements of x where the mask is true, as a 1-d tensor. The two broadcast
// against each other at their last axes. To pick rows, evaluate "x[mask]".
func (c *Client) MaskedSelect(ctx context.Context, x, mask any) (Tensor, error) {
	p := c.program()
	step := &wire.MaskedSelect{X: p.input("x", x), Mask: p.input("mask", mask)}
	return only(c.execute(ctx, p.with(&wire.Step{Operation: &wire.Step_MaskedSelect{MaskedSelect: step}})))
}

// MaskedAssign gives x as it is after NumPy's `x[mask] = value`. The value may be a number.
func (c *Client) MaskedAssign(ctx context.Context, x, mask, value any) (Tensor, error) {
	p := c.program()
	step := &wire.MaskedAssign{X: p.input("x", x), Mask: p.input("mask", mask), Value: p.operand("value", value)}
	return only(c.execute(ctx, p.with(&wire.Step{Operation: &wire.Step_MaskedAssign{MaskedAssign: step}})))
}

// ReshapeLike gives x with the shape of like, whose elements are not sent.
func (c *Client) ReshapeLike(ctx context.Context, x, like any) (Tensor, error) {
	p := c.program()
	step := &wire.ReshapeLike{X: p.input("x", x), Like: p.shape("like", like)}
	return only(c.execute(ctx, p.with(&wire.Step{Operation: &wire.Step_ReshapeLike{ReshapeLike: step}})))
}

// Put keeps x on the server under the name, in place of what had it. The options may be nil.
func (c *Client) Put(ctx context.Context, name string, x any, options *PutOptions) (Info, error) {
	p := c.program()
	step := &wire.Store{Name: name, Value: p.input("x", x)}
	if options != nil {
		step.IfVersion, step.IfAbsent, step.Transient = options.IfVersion, options.IfAbsent, &options.Transient
		if ttl := options.TTL; ttl != nil {
			// Rounding towards zero could give zero, which means never.
			step.TtlMillis = new(ttl.Milliseconds() + int64(cmp.Compare(*ttl%time.Millisecond, 0)))
		}
	}
	reply, err := c.execute(ctx, p.with(&wire.Step{Operation: &wire.Step_Store{Store: step}}))
	if err != nil {
		return Info{}, err
	}
	return reply.Residents[name], nil
}

// Get fetches a resident tensor, and says which version that is.
func (c *Client) Get(ctx context.Context, name string) (Tensor, Info, error) {
	reply, err := c.execute(ctx, c.program().with(&wire.Step{Operation: &wire.Step_Load{Load: &wire.Load{Name: name}}}))
	tensor, err := only(reply, err)
	if err != nil {
		return Tensor{}, Info{}, err
	}
	return tensor, reply.Residents[name], nil
}

// Append adds rows to the end of a resident tensor, and says where they landed. Unless ifVersion is
// nil, the tensor must have that version.
func (c *Client) Append(ctx context.Context, name string, rows any, ifVersion *int64) (Rows, Info, error) {
	p := c.program()
	step := &wire.Append{Name: name, Rows: p.input("rows", rows), IfVersion: ifVersion}
	reply, err := c.execute(ctx, p.with(&wire.Step{Operation: &wire.Step_Append{Append: step}}))
	if err != nil {
		return Rows{}, Info{}, err
	}
	return reply.Appended[name], reply.Residents[name], nil
}

// List describes the resident tensors whose names start with the prefix, in the order of their names.
func (c *Client) List(ctx context.Context, prefix string) ([]Info, error) {
	request := &wire.ListTensorsRequest{Namespace: c.namespace, Prefix: prefix}
	var all []Info
	for {
		page := &wire.ListTensorsResponse{}
		if err := c.connection.ask(ctx, call{method: "ListTensors", request: request}, page); err != nil {
			return nil, err
		}
		for _, tensor := range page.Tensors {
			all = append(all, infoOf(tensor))
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return all, nil
		}
	}
}

// Delete removes a resident tensor, and says what it was. Unless ifVersion is nil, the tensor must
// have that version.
func (c *Client) Delete(ctx context.Context, name string, ifVersion *int64) (Info, error) {
	request := &wire.DeleteTensorRequest{Namespace: c.namespace, Name: name, IfVersion: ifVersion}
	response := &wire.DeleteTensorResponse{}
	if err := c.connection.ask(ctx, call{method: "DeleteTensor", request: request, writes: true}, response); err != nil {
		return Info{}, err
	}
	return infoOf(response.Tensor), nil
}

// Watch yields what Run gives for a text that only reads: now, and again whenever a tensor that it
// reads has changed. Each answer is the newest state, so a slow loop skips some. The wait outlasts a
// restart of the server. An error, such as that of the context, is the last thing that it yields.
func (c *Client) Watch(ctx context.Context, text string, vars Vars) iter.Seq2[*Reply, error] {
	return func(yield func(*Reply, error) bool) {
		p := c.program().withText(Text{Source: text, Vars: vars})
		seen := map[string]int64{}
		for {
			reply, err := c.nextAnswer(ctx, p, seen)
			if err == nil {
				for name, info := range reply.Residents {
					seen[name] = info.Version
				}
			}
			if !yield(reply, err) || err != nil {
				return
			}
		}
	}
}

func only(reply *Reply, err error) (Tensor, error) {
	if err != nil {
		return Tensor{}, err
	}
	if len(reply.Results) != 1 {
		return Tensor{}, errorf(InvalidProgram, "the text has %d results; use Run", len(reply.Results))
	}
	return reply.Results[0], nil
}
