//go:build 386 || amd64 || arm || arm64 || loong64 || ppc64le || riscv64

// Elements travel as they lie in memory, which must be little-endian.

package tensift

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"unsafe"

	wire "tensift/internal/tensiftv1"
)

// Each of these holds the bits of a float that Go lacks.
type (
	Float16      uint16
	BFloat16     uint16
	Float8E4M3FN uint8
	Float8E5M2   uint8
)

// A Tensor is a dense array in row-major order. Wherever one is taken, a bare slice will do too.
type Tensor struct {
	// Data is a slice of bools or numbers, such as a []float32, whose type gives the dtype. One
	// that is sent may also have rows, as a [][3]float32 or a [][]float32 does.
	Data any
	// Shape has the size of each axis. If it is nil, the shape is that of Data. That of a 0-d
	// tensor is empty, and its Data has one element.
	Shape []int
}

var elementTypes = map[wire.Dtype]reflect.Type{
	wire.Dtype_DTYPE_BOOL:          reflect.TypeFor[bool](),
	wire.Dtype_DTYPE_INT8:          reflect.TypeFor[int8](),
	wire.Dtype_DTYPE_INT16:         reflect.TypeFor[int16](),
	wire.Dtype_DTYPE_INT32:         reflect.TypeFor[int32](),
	wire.Dtype_DTYPE_INT64:         reflect.TypeFor[int64](),
	wire.Dtype_DTYPE_UINT8:         reflect.TypeFor[uint8](),
	wire.Dtype_DTYPE_UINT16:        reflect.TypeFor[uint16](),
	wire.Dtype_DTYPE_UINT32:        reflect.TypeFor[uint32](),
	wire.Dtype_DTYPE_UINT64:        reflect.TypeFor[uint64](),
	wire.Dtype_DTYPE_FLOAT16:       reflect.TypeFor[Float16](),
	wire.Dtype_DTYPE_BFLOAT16:      reflect.TypeFor[BFloat16](),
	wire.Dtype_DTYPE_FLOAT32:       reflect.TypeFor[float32](),
	wire.Dtype_DTYPE_FLOAT64:       reflect.TypeFor[float64](),
	wire.Dtype_DTYPE_COMPLEX64:     reflect.TypeFor[complex64](),
	wire.Dtype_DTYPE_COMPLEX128:    reflect.TypeFor[complex128](),
	wire.Dtype_DTYPE_FLOAT8_E4M3FN: reflect.TypeFor[Float8E4M3FN](),
	wire.Dtype_DTYPE_FLOAT8_E5M2:   reflect.TypeFor[Float8E5M2](),
}

// dtypeOf takes a type such as `type Celsius float32` for the one that it is made of.
func dtypeOf(element reflect.Type) (found wire.Dtype) {
	kind := element.Kind()
	switch {
	case kind == reflect.Int && element.Size() == 8:
		kind = reflect.Int64
	case kind == reflect.Int:
		kind = reflect.Int32
	}
	for dtype, known := range elementTypes {
		if known == element {
			return dtype
		}
		if known.Kind() == kind && known.PkgPath() == "" {
			found = dtype
		}
	}
	return found
}

func dtypeName(dtype wire.Dtype) string {
	return strings.ToLower(strings.TrimPrefix(dtype.String(), "DTYPE_"))
}

// bytesOf shares the slice's memory.
func bytesOf(slice reflect.Value) []byte {
	return unsafe.Slice((*byte)(slice.UnsafePointer()), slice.Len()*int(slice.Type().Elem().Size()))
}

func tensorOf(value any) Tensor {
	switch tensor := value.(type) {
	case Tensor:
		return tensor
	case *Tensor:
		return *cmp.Or(tensor, &Tensor{})
	}
	return Tensor{Data: value}
}

// flatten gives a slice with no slices in it, and the shape of `data`, which is a slice or an array.
// It copies only rows that lie apart, and a bare array. The shape is nil if rows differ in length.
func flatten(data reflect.Value) (reflect.Value, []int) {
	if data.Kind() == reflect.Array {
		own := reflect.New(data.Type()).Elem()
		own.Set(data)
		data = own.Slice(0, own.Len())
	}
	shape := []int{data.Len()}
	for data.Type().Elem().Kind() == reflect.Slice && len(shape) <= 64 {
		joined, length := reflect.MakeSlice(data.Type().Elem(), 0, 0), 0
		for i := range data.Len() {
			if length = data.Index(i).Len(); length != data.Index(0).Len() {
				return data, nil
			}
			joined = reflect.AppendSlice(joined, data.Index(i))
		}
		data, shape = joined, append(shape, length)
	}
	return data, shape
}

// encodeTensor gives a Tensor or a slice as a message with no elements, and its bytes on the wire.
func encodeTensor(name string, value any) (*wire.Tensor, []byte, error) {
	tensor := tensorOf(value)
	data := reflect.ValueOf(tensor.Data)
	if data.Kind() != reflect.Slice && data.Kind() != reflect.Array {
		return nil, nil, errorf(WrongDtype, "%s is a %T, and no number, slice, Tensor or Resident", name, tensor.Data)
	}
	data, shape := flatten(data)
	if shape == nil {
		return nil, nil, errorf(InvalidTensor, "the rows of %s differ in length", name)
	}
	element := data.Type().Elem()
	for ; element.Kind() == reflect.Array; element = element.Elem() {
		shape = append(shape, element.Len())
	}
	header := &wire.Tensor{Dtype: dtypeOf(element)}
	if header.Dtype == wire.Dtype_DTYPE_UNSPECIFIED {
		return nil, nil, errorf(WrongDtype, "%s is a %T, whose elements are no bools or sized numbers", name, tensor.Data)
	}
	if tensor.Shape != nil {
		shape = tensor.Shape
	}
	header.Shape = convert[int64](shape)
	bytes := bytesOf(data)
	if count := len(bytes) / int(element.Size()); count != sizeOf(shape) {
		return nil, nil, errorf(InvalidTensor, "%s has %d elements, which do not fill the shape %v", name, count, shape)
	}
	if header.BitPacked = header.Dtype == wire.Dtype_DTYPE_BOOL; header.BitPacked {
		bytes = packed(bytes)
	}
	return header, bytes, nil
}

// allocate gives a tensor like the header, and its memory to fill.
func allocate(header *wire.Tensor) (Tensor, []byte, error) {
	element, isKnown := elementTypes[header.GetDtype()]
	shape := convert[int](header.GetShape())
	size := sizeOf(shape)
	if !isKnown || size < 0 {
		return Tensor{}, nil, errorf(Internal, "this package cannot hold a tensor of %v %v", header.GetDtype(), header.GetShape())
	}
	data := reflect.MakeSlice(reflect.SliceOf(element), size, size)
	return Tensor{data.Interface(), shape}, bytesOf(data), nil
}

// normalize makes each true bool a 1, as Go needs. On the wire any byte but 0 is true.
func (t Tensor) normalize() {
	if _, isBool := t.Data.([]bool); isBool {
		bytes := bytesOf(reflect.ValueOf(t.Data))
		for i, truth := range bytes {
			bytes[i] = min(truth, 1)
		}
	}
}

// sizeOf is negative for a shape that no slice can have.
func sizeOf(shape []int) int {
	size := 1
	for _, length := range shape {
		if length < 0 || (length > 0 && size > math.MaxInt/length) {
			return -1
		}
		size *= length
	}
	return size
}

// packed has one bit for each of the bools, the lowest first.
func packed(bools []byte) []byte {
	bits := make([]byte, (len(bools)+7)/8)
	whole := len(bools) / 8
	for i := range whole {
		// The product has the low bits of all eight bytes in its top byte.
		bits[i] = byte(binary.LittleEndian.Uint64(bools[8*i:]) * 0x0102040810204080 >> 56)
	}
	for i, truth := range bools[8*whole:] {
		bits[whole] |= truth << i
	}
	return bits
}

func convert[To, From int | int64](numbers []From) []To {
	converted := make([]To, len(numbers))
	for i, number := range numbers {
		converted[i] = To(number)
	}
	return converted
}
