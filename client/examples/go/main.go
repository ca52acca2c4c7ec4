// A tour of tensift from Go. docs/languages.md says how to run it.
package main

//go:generate go build -o bin/ tool
//go:generate protoc -I ../../../proto --plugin=bin/protoc-gen-go --plugin=bin/protoc-gen-go-grpc --go_out=. --go-grpc_out=. tensift/v1/operations.proto tensift/v1/resident.proto tensift/v1/service.proto tensift/v1/tensor.proto

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "example/tensift/v1"
	"example/tensors"
)

var (
	x    = tensors.Encode([]float32{1, 2, 3, 4, 5, 6}, 6)
	mask = tensors.Encode([]bool{true, false, true, false, true, false}, 6)
)

type inputs = map[string]*pb.Tensor

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	connection, err := connect()
	if err != nil {
		return err
	}
	defer connection.Close()
	client := pb.NewTensorServiceClient(connection)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if token := os.Getenv("TENSIFT_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	for _, example := range []func(context.Context, pb.TensorServiceClient) error{
		maskedSelect, maskedAssign, reshapeLike, stream, resident, refusal,
	} {
		if err := example(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

func connect() (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if ca := os.Getenv("TENSIFT_TLS_CA"); ca != "" {
		var err error
		if security, err = credentials.NewClientTLSFromFile(ca, ""); err != nil {
			return nil, err
		}
	}
	address := cmp.Or(os.Getenv("TENSIFT_SERVER"), "127.0.0.1:50051")
	return grpc.NewClient(address, grpc.WithTransportCredentials(security))
}

func maskedSelect(ctx context.Context, client pb.TensorServiceClient) error {
	reply, err := client.Execute(ctx, &pb.ExecuteRequest{
		Inputs: inputs{"x": x, "mask": mask},
		Steps:  []*pb.Step{selectStep()},
	})
	if err != nil {
		return err
	}
	return show("select", reply)
}

func maskedAssign(ctx context.Context, client pb.TensorServiceClient) error {
	reply, err := client.Execute(ctx, &pb.ExecuteRequest{
		Inputs: inputs{"x": x, "mask": mask},
		Steps: []*pb.Step{{Operation: &pb.Step_MaskedAssign{
			MaskedAssign: &pb.MaskedAssign{X: "x", Mask: "mask", Value: scalar(0)},
		}}},
	})
	if err != nil {
		return err
	}
	return show("assign", reply)
}

func reshapeLike(ctx context.Context, client pb.TensorServiceClient) error {
	reply, err := client.Execute(ctx, &pb.ExecuteRequest{
		Inputs: inputs{"x": x, "like": {Shape: []int64{2, 3}}}, // Only its shape counts.
		Steps: []*pb.Step{{Operation: &pb.Step_ReshapeLike{
			ReshapeLike: &pb.ReshapeLike{X: "x", Like: "like"},
		}}},
	})
	if err != nil {
		return err
	}
	return show("reshape_like", reply)
}

// stream sends 16 MiB and gets 8 MiB back, where one message holds 4 MiB.
func stream(ctx context.Context, client pb.TensorServiceClient) error {
	const count = 1 << 22
	ramp := make([]float32, count)
	for i := range ramp {
		ramp[i] = float32(i + 1)
	}
	reply, err := tensors.Stream(ctx, client, &pb.ExecuteRequest{
		Inputs: inputs{"x": tensors.Encode(ramp, count)},
		Steps:  []*pb.Step{maskAbove(count / 2), selectStep()},
	})
	if err != nil {
		return err
	}
	return show("stream", reply)
}

// resident leaves x on the server, and then queries it without sending it again.
func resident(ctx context.Context, client pb.TensorServiceClient) error {
	namespace, name := os.Getenv("TENSIFT_NAMESPACE"), "example-"+rand.Text()
	// It replaces no tensor, and expires if this program dies before the delete.
	store := &pb.Store{Name: name, Value: "x", IfAbsent: true, TtlMillis: proto.Int64(600_000)}
	_, err := client.Execute(ctx, &pb.ExecuteRequest{
		Namespace: namespace,
		Inputs:    inputs{"x": x},
		Steps:     []*pb.Step{{Operation: &pb.Step_Store{Store: store}}},
	})
	if err != nil {
		return err
	}
	load := &pb.Step{Name: "x", Operation: &pb.Step_Load{Load: &pb.Load{Name: name}}}
	reply, err := client.Execute(ctx, &pb.ExecuteRequest{
		Namespace: namespace,
		Steps:     []*pb.Step{load, maskAbove(4), selectStep()},
	})
	if err != nil {
		return err
	}
	_, err = client.DeleteTensor(ctx, &pb.DeleteTensorRequest{Namespace: namespace, Name: name})
	if err != nil {
		return err
	}
	return show("resident", reply)
}

// refusal tells one failure from the others by its reason.
func refusal(ctx context.Context, client pb.TensorServiceClient) error {
	var trailer metadata.MD
	_, err := client.Execute(ctx, &pb.ExecuteRequest{
		Inputs: inputs{"x": x, "mask": tensors.Encode([]bool{true, false}, 2)},
		Steps:  []*pb.Step{selectStep()},
	}, grpc.Trailer(&trailer))
	if !slices.Contains(trailer.Get("tensift-reason"), "SHAPE_MISMATCH") {
		return cmp.Or(err, errors.New("the server took a mask that is too short"))
	}
	fmt.Println("refused:", status.Convert(err).Message())
	return nil
}

// selectStep is `result = x[mask]`.
func selectStep() *pb.Step {
	return &pb.Step{Operation: &pb.Step_MaskedSelect{
		MaskedSelect: &pb.MaskedSelect{X: "x", Mask: "mask"},
	}}
}

// maskAbove is `mask = x > bound`.
func maskAbove(bound float64) *pb.Step {
	return &pb.Step{Name: "mask", Operation: &pb.Step_Compare{Compare: &pb.Compare{
		Op: pb.Compare_OP_GREATER,
		A:  &pb.Operand{Kind: &pb.Operand_Name{Name: "x"}},
		B:  scalar(bound),
	}}}
}

func scalar(value float64) *pb.Operand {
	return &pb.Operand{Kind: &pb.Operand_Scalar{
		Scalar: &pb.Scalar{Kind: &pb.Scalar_FloatValue{FloatValue: value}},
	}}
}

// show prints the result's shape and its last few elements.
func show(label string, reply *pb.ExecuteResponse) error {
	result := reply.Outputs["result"]
	values, err := tensors.Decode[float32](result)
	if err != nil {
		return err
	}
	fmt.Printf("%s: shape %v, ending in %.0f\n", label, result.Shape, values[max(0, len(values)-6):])
	return nil
}
