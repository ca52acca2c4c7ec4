// Slices are viewed as the wire's little-endian bytes, so this leaves out big-endian machines.
//go:build !(mips || mips64 || ppc64 || s390x)

// Package tensors turns slices into tensift's tensors and back, and carries them in chunks.
package tensors

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "example/tensift/v1"
)

// A multiple of every element's size, since a chunk holds whole elements.
const chunkBytes = 1 << 20

// Element is a type that both Go and tensift have.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128
}

// Encode makes a tensor of values, which are in row-major order. No shape means a 0-d tensor.
// The tensor shares the slice's memory, so leave the slice alone while a call sends it.
func Encode[T Element](values []T, shape ...int64) *pb.Tensor {
	return &pb.Tensor{Dtype: dtypeOf[T](), Shape: shape, Data: bytesOf(values)}
}

// Decode returns a copy of the tensor's elements, in row-major order.
func Decode[T Element](tensor *pb.Tensor) ([]T, error) {
	if want := dtypeOf[T](); tensor.GetDtype() != want {
		return nil, fmt.Errorf("the tensor is %v, not %v", tensor.GetDtype(), want)
	}
	count := int64(1)
	for _, size := range tensor.Shape {
		count *= size
	}
	var zero T
	if want := count * int64(unsafe.Sizeof(zero)); int64(len(tensor.Data)) != want {
		return nil, fmt.Errorf("the tensor takes %d bytes, but has %d", want, len(tensor.Data))
	}
	values := make([]T, count)
	if bools, ok := any(values).([]bool); ok {
		// Any non-zero byte is true on the wire, but a Go bool must be 0 or 1.
		for i, b := range tensor.Data {
			bools[i] = b != 0
		}
	} else {
		copy(bytesOf(values), tensor.Data)
	}
	return values, nil
}

// Stream is client.Execute for inputs and outputs of any size.
func Stream(ctx context.Context, client pb.TensorServiceClient, request *pb.ExecuteRequest,
	options ...grpc.CallOption) (*pb.ExecuteResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := client.ExecuteBidi(ctx, options...)
	if err != nil {
		return nil, err
	}
	// io.EOF means that the server has ended the call. Recv tells why.
	if err := upload(call, request); err != nil && err != io.EOF {
		return nil, err
	}
	return download(call)
}

// Send waits while the server is behind, so the chunks do not pile up in memory.
func upload(call pb.TensorService_ExecuteBidiClient, request *pb.ExecuteRequest) error {
	program := &pb.ExecuteBidiRequest_Program{Program: withoutData(request)}
	if err := call.Send(&pb.ExecuteBidiRequest{Part: program}); err != nil {
		return err
	}
	for name, input := range request.Inputs {
		for data := range slices.Chunk(input.GetData(), chunkBytes) {
			chunk := &pb.ExecuteBidiRequest_Chunk{Chunk: &pb.Chunk{Name: name, Data: data}}
			if err := call.Send(&pb.ExecuteBidiRequest{Part: chunk}); err != nil {
				return err
			}
		}
	}
	return call.CloseSend()
}

func withoutData(request *pb.ExecuteRequest) *pb.ExecuteRequest {
	program := shallowCopy(request)
	program.Inputs = map[string]*pb.Tensor{}
	for name, input := range request.Inputs {
		program.Inputs[name] = shallowCopy(input)
		program.Inputs[name].Data = nil
	}
	return program
}

// proto.Clone would copy every element.
func shallowCopy[M proto.Message](message M) M {
	copied := message.ProtoReflect().New()
	for field, value := range message.ProtoReflect().Range {
		copied.Set(field, value)
	}
	return copied.Interface().(M)
}

func download(call pb.TensorService_ExecuteBidiClient) (*pb.ExecuteResponse, error) {
	first, err := call.Recv()
	if err != nil {
		return nil, err
	}
	pieces := map[string][][]byte{}
	for {
		part, err := call.Recv()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		chunk := part.GetChunk()
		pieces[chunk.Name] = append(pieces[chunk.Name], chunk.Data)
	}
	reply := first.GetHeader()
	for name, output := range reply.Outputs {
		output.Data = bytes.Join(pieces[name], nil)
	}
	return reply, nil
}

func bytesOf[T Element](values []T) []byte {
	first := unsafe.SliceData(values)
	return unsafe.Slice((*byte)(unsafe.Pointer(first)), len(values)*int(unsafe.Sizeof(*first)))
}

func dtypeOf[T Element]() pb.Dtype {
	// Go's types have NumPy's names.
	name := "DTYPE_" + strings.ToUpper(reflect.TypeFor[T]().Name())
	return pb.Dtype(pb.Dtype_value[name])
}
