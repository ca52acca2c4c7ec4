package tensift

import (
	"io"
	"strconv"
	"time"

	wire "tensift/internal/tensiftv1"
)

// An assembly is a reply whose tensors are being filled.
type assembly struct {
	reply    *Reply
	unfilled map[string][]byte // The rest of each output.
}

func wholeReply(receive receiver) (*Reply, error) {
	response := &wire.ExecuteResponse{}
	if err := receive.only(response); err != nil {
		return nil, err
	}
	a, err := begin(response)
	if err != nil {
		return nil, err
	}
	return a.finish()
}

func streamedReply(receive receiver) (*Reply, error) {
	message := &wire.ExecuteStreamResponse{}
	if err := receive(message); err != nil {
		return nil, err
	}
	a, err := begin(message.GetHeader())
	for err == nil {
		if err = receive(message); err == nil {
			err = a.add(message.GetChunk().GetName(), message.GetChunk().GetData())
		}
	}
	if err != io.EOF {
		return nil, err
	}
	return a.finish()
}

func begin(header *wire.ExecuteResponse) (*assembly, error) {
	reply := &Reply{Residents: map[string]Info{}, Appended: map[string]Rows{}}
	for _, resident := range header.GetResidents() {
		reply.Residents[resident.Name] = infoOf(resident)
	}
	for name, rows := range header.GetAppended() {
		reply.Appended[name] = Rows{int(rows.GetStart()), int(rows.GetStop())}
	}
	a := &assembly{reply, map[string][]byte{}}
	for i := range len(header.GetOutputs()) {
		name := "result"
		if header.Outputs[name] == nil {
			name += "_" + strconv.Itoa(i)
		}
		tensor, memory, err := allocate(header.Outputs[name])
		if err != nil {
			return nil, err
		}
		reply.Results, a.unfilled[name] = append(reply.Results, tensor), memory
		if err := a.add(name, header.Outputs[name].Data); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *assembly) add(name string, bytes []byte) error {
	rest := a.unfilled[name]
	if len(bytes) > len(rest) {
		return errorf(Internal, "the server sent more of %q than its shape calls for", name)
	}
	a.unfilled[name] = rest[copy(rest, bytes):]
	return nil
}

func (a *assembly) finish() (*Reply, error) {
	for name, rest := range a.unfilled {
		if len(rest) > 0 {
			return nil, errorf(Internal, "the server's reply ended %d bytes short of %q", len(rest), name)
		}
	}
	for _, result := range a.reply.Results {
		result.normalize()
	}
	return a.reply, nil
}

func infoOf(resident *wire.Resident) Info {
	info := Info{
		Name:    resident.GetName(),
		Version: resident.GetVersion(),
		DType:   dtypeName(resident.GetDtype()),
		Shape:   convert[int](resident.GetShape()),
		Device:  resident.GetDevice(),
	}
	if resident != nil && resident.TtlMillis != nil {
		info.TTL = max(time.Duration(*resident.TtlMillis)*time.Millisecond, 1)
	}
	return info
}
