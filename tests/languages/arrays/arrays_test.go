// What only the Go client has: its slices, its errors and its goroutines.
package arrays

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/metadata"

	"tensift"
)

func connect(t *testing.T) *tensift.Client {
	client, err := tensift.Connect(os.Getenv("SERVER"), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

type celsius float32

func TestSlices(t *testing.T) {
	client := connect(t)
	for _, c := range []struct {
		given any
		want  tensift.Tensor
	}{
		{[]int{1, -2}, tensift.Tensor{Data: []int64{1, -2}, Shape: []int{2}}},
		{[]celsius{20.5}, tensift.Tensor{Data: []float32{20.5}, Shape: []int{1}}},
		{[][2]bool{{true, false}}, tensift.Tensor{Data: []bool{true, false}, Shape: []int{1, 2}}},
		{[][]int8{{1}, {2}}, tensift.Tensor{Data: []int8{1, 2}, Shape: []int{2, 1}}},
		{&tensift.Tensor{Data: [1]float64{3}}, tensift.Tensor{Data: []float64{3}, Shape: []int{1}}},
		{[]byte(nil), tensift.Tensor{Data: []uint8{}, Shape: []int{0}}},
		{tensift.Tensor{Data: []int8{7}, Shape: []int{}}, tensift.Tensor{Data: []int8{7}, Shape: []int{}}},
		{uint64(1 << 63), tensift.Tensor{Data: []uint64{1 << 63}, Shape: []int{}}},
		{1 + 2i, tensift.Tensor{Data: []complex128{1 + 2i}, Shape: []int{}}},
	} {
		got, err := client.Eval(t.Context(), "x", tensift.Vars{"x": c.given})
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%#v came back as %#v, %v", c.given, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	client := connect(t)
	for _, c := range []struct {
		given any
		want  tensift.Reason
	}{
		{[][]float32{{1}, {}}, tensift.InvalidTensor},
		{[]string{"1"}, tensift.WrongDtype},
		{"@other", tensift.WrongDtype},
		{nil, tensift.WrongDtype},
		{tensift.Float16(1), tensift.WrongDtype},
		{tensift.Tensor{Data: []bool{true}, Shape: []int{2}}, tensift.InvalidTensor},
		{tensift.Tensor{Data: []int8{1}, Shape: []int{-1, -1}}, tensift.InvalidTensor},
	} {
		if _, err := client.Eval(t.Context(), "x", tensift.Vars{"x": c.given}); !errors.Is(err, c.want) {
			t.Errorf("%#v gave %v", c.given, err)
		}
	}
	if _, err := client.Eval(t.Context(), "1, 2", nil); !errors.Is(err, tensift.InvalidProgram) {
		t.Errorf("a tuple gave %v", err)
	}
	if _, err := tensift.Connect("http://localhost", nil); !errors.Is(err, tensift.InvalidValue) {
		t.Errorf("a URL gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.Put(ctx, "t", []int{1}, nil); !errors.Is(err, context.Canceled) || !errors.Is(err, tensift.Cancelled) {
		t.Errorf("a context that was done gave %v", err)
	}
}

func TestAnotherServicesTokenStaysBehind(t *testing.T) {
	client, _ := tensift.Connect(os.Getenv("GUARDED"), nil)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer a-token-for-the-lab")
	if _, err := client.List(ctx, ""); !errors.Is(err, tensift.Unauthenticated) {
		t.Errorf("the context's token gave %v", err)
	}
	client, _ = tensift.Connect(os.Getenv("GUARDED"), &tensift.Options{Token: "a-token-for-the-lab"})
	if _, err := client.List(ctx, ""); err != nil || strings.Contains(fmt.Sprintf("%+v", client), "lab") {
		t.Errorf("%+v gave %v", client, err)
	}
}

func TestMoreWatchesThanAConnectionTakes(t *testing.T) {
	client := connect(t)
	if _, err := client.Put(t.Context(), "n", []int{0}, nil); err != nil {
		t.Fatal(err)
	}
	var waiting, done sync.WaitGroup
	for range 300 {
		waiting.Add(1)
		done.Go(func() {
			for reply, err := range client.Watch(t.Context(), "@n", nil) {
				if err != nil {
					panic(err)
				}
				if reply.Results[0].Data.([]int64)[0] == 1 {
					return
				}
				waiting.Done()
			}
		})
	}
	waiting.Wait()
	if _, err := client.Run(t.Context(), tensift.Text{Source: "@n += 1", Writes: true}); err != nil {
		t.Fatal(err)
	}
	done.Wait()
}
