package tensift

import (
	"reflect"
	"strings"

	wire "tensift/internal/tensiftv1"
)

const chunkBytes = 1 << 20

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

// pieces cuts up the elements, and copies none.
func (p *program) pieces() (all []piece) {
	for name, bytes := range p.elements {
		for start := 0; start < len(bytes); start += chunkBytes {
			chunk := &wire.Chunk{Name: name, Data: bytes[start:min(start+chunkBytes, len(bytes))]}
			all = append(all, &wire.UploadPartRequest{Chunk: chunk, Offset: int64(start)})
		}
	}
	return all
}
