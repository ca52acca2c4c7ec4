package tensift

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	wire "tensift/internal/tensiftv1"
)

const (
	chunkBytes      = 1 << 20
	watchInputBytes = 2 << 20 // The rest of a watch's message is for the text.
)

// A program is a request whose inputs' elements stay apart until the call is chosen. It keeps its
// first mistake until it is sent.
type program struct {
	request       *wire.ExecuteRequest
	elements      map[string][]byte
	writes        bool
	readsResident bool
	mistake       error
}

func (c *Client) program() *program {
	request := &wire.ExecuteRequest{
		Namespace: c.namespace,
		Device:    c.device,
		Inputs:    map[string]*wire.Tensor{},
	}
	return &program{request: request, elements: map[string][]byte{}}
}

func (p *program) with(step *wire.Step) *program {
	p.request.Steps = append(p.request.Steps, step)
	p.writes = step.GetStore() != nil || step.GetAppend() != nil
	p.readsResident = step.GetLoad() != nil
	return p
}

func (p *program) withText(text Text) *program {
	p.request.Text, p.request.Writes, p.request.IfVersions = text.Source, text.Writes, text.IfVersions
	p.request.Parameters = map[string]*wire.Parameter{}
	p.writes, p.readsResident = text.Writes, strings.Contains(text.Source, "@")
	for name, value := range text.Vars {
		if resident, isResident := value.(Resident); isResident {
			p.request.Parameters[name] = &wire.Parameter{Kind: &wire.Parameter_Resident{Resident: string(resident)}}
			p.readsResident = true
		} else if scalar := scalarOf(value); scalar != nil {
			p.request.Parameters[name] = &wire.Parameter{Kind: &wire.Parameter_Scalar{Scalar: scalar}}
		} else {
			p.input(name, value)
		}
	}
	return p
}

// input adds a tensor, and returns its name.
func (p *program) input(name string, value any) string {
	header, bytes, err := encodeTensor(name, value)
	if err == nil {
		p.request.Inputs[name], p.elements[name] = header, bytes
	} else if p.mistake == nil {
		p.mistake = err
	}
	return name
}

// shape is the same for a tensor whose elements stay here.
func (p *program) shape(name string, value any) string {
	if tensor := tensorOf(value); tensor.Shape != nil {
		p.request.Inputs[name] = &wire.Tensor{Shape: convert[int64](tensor.Shape)}
	} else {
		delete(p.elements, p.input(name, value))
	}
	return name
}

func (p *program) operand(name string, value any) *wire.Operand {
	if scalar := scalarOf(value); scalar != nil {
		return &wire.Operand{Kind: &wire.Operand_Scalar{Scalar: scalar}}
	}
	return &wire.Operand{Kind: &wire.Operand_Name{Name: p.input(name, value)}}
}

// scalarOf is nil for what is no number.
func scalarOf(value any) *wire.Scalar {
	switch value.(type) {
	case Float16, BFloat16, Float8E4M3FN, Float8E5M2: // Their bits are not their value.
		return nil
	}
	switch number := reflect.ValueOf(value); {
	case number.Kind() == reflect.Bool:
		return &wire.Scalar{Kind: &wire.Scalar_BoolValue{BoolValue: number.Bool()}}
	case number.CanInt():
		return &wire.Scalar{Kind: &wire.Scalar_IntValue{IntValue: number.Int()}}
	case number.CanUint():
		return &wire.Scalar{Kind: &wire.Scalar_UintValue{UintValue: number.Uint()}}
	case number.CanFloat():
		return &wire.Scalar{Kind: &wire.Scalar_FloatValue{FloatValue: number.Float()}}
	case number.CanComplex():
		z := &wire.Complex{Real: real(number.Complex()), Imag: imag(number.Complex())}
		return &wire.Scalar{Kind: &wire.Scalar_ComplexValue{ComplexValue: z}}
	}
	return nil
}

func (p *program) inputBytes() (total int) {
	for _, bytes := range p.elements {
		total += len(bytes)
	}
	return total
}

// whole gives the request with its elements.
func (p *program) whole() *wire.ExecuteRequest {
	for name, bytes := range p.elements {
		p.request.Inputs[name].Data = bytes
	}
	return p.request
}

// upload yields the messages of ExecuteBidi.
func (p *program) upload(yield func(proto.Message) bool) {
	if !yield(&wire.ExecuteBidiRequest{Part: &wire.ExecuteBidiRequest_Program{Program: p.request}}) {
		return
	}
	for name, bytes := range p.elements {
		for piece := range slices.Chunk(bytes, chunkBytes) {
			if !yield(&wire.ExecuteBidiRequest{Part: &wire.ExecuteBidiRequest_Chunk{Chunk: &wire.Chunk{Name: name, Data: piece}}}) {
				return
			}
		}
	}
}

// execute picks the call by the rule in docs/protocol.md.
func (c *Client) execute(ctx context.Context, p *program) (*Reply, error) {
	if p.mistake != nil {
		return nil, p.mistake
	}
	if p.inputBytes() > chunkBytes {
		return c.download(ctx, call{method: "ExecuteBidi", writes: p.writes}, p.upload)
	}
	if !p.readsResident {
		reply, err := c.download(ctx, call{method: "Execute", writes: p.writes}, one(p.whole()))
		if !errors.Is(err, ReplyTooLarge) { // After that one, nothing was stored.
			return reply, err
		}
	}
	return c.download(ctx, call{method: "ExecuteStream", writes: p.writes}, one(p.whole()))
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
	return c.download(ctx, call{method: "Watch", endless: len(seen) > 0}, one(request))
}

func (c *Client) download(ctx context.Context, how call, requests iter.Seq[proto.Message]) (reply *Reply, err error) {
	read := streamedReply
	if how.method == "Execute" {
		read = wholeReply
	}
	err = c.connection.persist(ctx, how, requests, func(receive receiver) (err error) {
		reply, err = read(receive)
		return err
	})
	return reply, err
}
