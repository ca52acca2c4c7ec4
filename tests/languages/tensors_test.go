package tensors_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "example/tensift/v1"
	"example/tensors"
)

var client = pb.NewTensorServiceClient(must(grpc.NewClient(
	os.Getenv("TENSIFT_SERVER"), grpc.WithTransportCredentials(insecure.NewCredentials()))))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func echo(x *pb.Tensor) *pb.ExecuteRequest {
	return &pb.ExecuteRequest{Inputs: map[string]*pb.Tensor{"x": x}, Outputs: []*pb.Output{{Name: "x"}}}
}

func streamed(t *testing.T, x *pb.Tensor) *pb.Tensor {
	return must(tensors.Stream(t.Context(), client, echo(x))).Outputs["x"]
}

// The server's own reading of the bytes, as `listed`, shows that Encode is right. A round trip then
// shows that Decode is.
func check[T tensors.Element](t *testing.T, dtype pb.Dtype, listed string, values ...T) {
	t.Run(dtype.String(), func(t *testing.T) {
		request := echo(tensors.Encode(values, int64(len(values))))
		request.Encoding = pb.Encoding_ENCODING_LISTS
		x := must(client.Execute(t.Context(), request)).Outputs["x"]
		lists := []string{fmt.Sprint(x.Bools), fmt.Sprint(x.Ints), fmt.Sprint(x.Uints), fmt.Sprint(x.Floats)}
		if x.Dtype != dtype || !slices.Contains(lists, listed) {
			t.Errorf("the server read %v, want %v", x, listed)
		}

		const rows = 400_001 // Past one chunk in every dtype, and past one message in most.
		for _, c := range []struct {
			values []T
			shape  []int64
		}{
			{values[1:2], nil},
			{nil, []int64{2, 0}},
			{slices.Repeat(values, rows), []int64{rows, int64(len(values))}},
		} {
			x := streamed(t, tensors.Encode(c.values, c.shape...))
			if !slices.Equal(x.Shape, c.shape) || !slices.Equal(must(tensors.Decode[T](x)), c.values) {
				t.Errorf("shape %v came back changed", c.shape)
			}
		}
	})
}

func TestEveryElementType(t *testing.T) {
	check(t, pb.Dtype_DTYPE_BOOL, "[false true true]", false, true, true)
	check[int8](t, pb.Dtype_DTYPE_INT8, "[-128 1 127]", -128, 1, 127)
	check[int16](t, pb.Dtype_DTYPE_INT16, "[-32768 1 32767]", -32768, 1, 32767)
	check[int32](t, pb.Dtype_DTYPE_INT32, "[-2147483648 1 2147483647]", math.MinInt32, 1, math.MaxInt32)
	check[int64](t, pb.Dtype_DTYPE_INT64, "[-9223372036854775808 9223372036854775807]", math.MinInt64, math.MaxInt64)
	check[uint8](t, pb.Dtype_DTYPE_UINT8, "[0 1 255]", 0, 1, 255)
	check[uint16](t, pb.Dtype_DTYPE_UINT16, "[0 1 65535]", 0, 1, 65535)
	check[uint32](t, pb.Dtype_DTYPE_UINT32, "[1 4294967295]", 1, math.MaxUint32)
	check[uint64](t, pb.Dtype_DTYPE_UINT64, "[1 18446744073709551615]", 1, math.MaxUint64)
	check(t, pb.Dtype_DTYPE_FLOAT32, "[-1.5 +Inf]", -1.5, float32(math.Inf(1)))
	check(t, pb.Dtype_DTYPE_FLOAT64, "[0.1 5e-324]", 0.1, 5e-324)
	check[complex64](t, pb.Dtype_DTYPE_COMPLEX64, "[1 2 3 -4]", 1+2i, 3-4i)
	check(t, pb.Dtype_DTYPE_COMPLEX128, "[0.1 2 3 -4]", 0.1+2i, 3-4i)
}

func TestANaNKeepsItsBits(t *testing.T) {
	const signalling = 0x7f800123
	x := streamed(t, tensors.Encode([]complex64{complex(math.Float32frombits(signalling), 0)}))
	if bits := math.Float32bits(real(must(tensors.Decode[complex64](x))[0])); bits != signalling {
		t.Errorf("got %x", bits)
	}
}

func TestAnyByteButZeroIsTrue(t *testing.T) {
	x := &pb.Tensor{Dtype: pb.Dtype_DTYPE_BOOL, Shape: []int64{3}, Data: []byte{0, 2, 255}}
	if got := tensors.Encode(must(tensors.Decode[bool](x))).Data; !bytes.Equal(got, []byte{0, 1, 1}) {
		t.Errorf("got %v", got)
	}
}

func TestStreamKeepsTensorsApartAndLeavesTheRequestAlone(t *testing.T) {
	a, b := slices.Repeat([]int32{1}, 1<<18), slices.Repeat([]int32{2}, 1<<19)
	request := &pb.ExecuteRequest{
		Inputs: map[string]*pb.Tensor{
			"a":    tensors.Encode(a, 1<<18),
			"b":    tensors.Encode(b, 1<<19),
			"list": {Dtype: pb.Dtype_DTYPE_INT32, Ints: []int64{7}},
			"c":    tensors.Encode([]int32{1, 2}, 2),
		},
		Outputs: []*pb.Output{{Name: "a"}, {Name: "b"}, {Name: "list"}, {Name: "c", ShapeOnly: true}},
	}
	before := proto.Clone(request)
	outputs := must(tensors.Stream(t.Context(), client, request)).Outputs
	for name, want := range map[string][]int32{"a": a, "b": b, "list": {7}} {
		if !slices.Equal(must(tensors.Decode[int32](outputs[name])), want) {
			t.Errorf("%s came back changed", name)
		}
	}
	if _, err := tensors.Decode[int32](outputs["c"]); fmt.Sprint(err) != "the tensor takes 8 bytes, but has 0" {
		t.Errorf("a shape alone gave %v", err)
	}
	if !proto.Equal(request, before) {
		t.Error("the request changed")
	}
}

func TestDecodeRefusesAnotherDtype(t *testing.T) {
	_, err := tensors.Decode[float32](tensors.Encode([]int32{1}))
	if fmt.Sprint(err) != "the tensor is DTYPE_INT32, not DTYPE_FLOAT32" {
		t.Errorf("got %v", err)
	}
}

func TestStreamReportsTheServersRefusal(t *testing.T) {
	for reason, x := range map[string]*pb.Tensor{
		"MEMORY_LIMIT":   tensors.Encode(make([]int8, 1<<27), 1<<27), // Before the first chunk.
		"INVALID_TENSOR": tensors.Encode([]int8{1, 2}, 3),            // After the last.
	} {
		var trailer metadata.MD
		_, err := tensors.Stream(t.Context(), client, echo(x), grpc.Trailer(&trailer))
		if err == nil || !slices.Contains(trailer.Get("tensift-reason"), reason) {
			t.Errorf("got %v with %v, want %s", err, trailer, reason)
		}
	}
}
