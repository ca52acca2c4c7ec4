// Makes calls with the Go client. ../../puppet.py says what comes in and goes out.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"reflect"
	"time"

	"tensift"
)

type value struct {
	DType    string   `json:"dtype"`
	Shape    []int    `json:"shape"`
	Data     []byte   `json:"data"`
	Resident *string  `json:"resident,omitempty"`
	Int      *int64   `json:"int,string,omitempty"`
	Float    *float64 `json:"float,omitempty"`
	Bool     *bool    `json:"bool,omitempty"`
}

type order struct {
	Call, Address, Token, Namespace, CA, Cert, Key, Name, Text string

	Values            map[string]value
	Writes, Transient bool
	Retries, Repeat   *int
	IfVersions        map[string]int64 `json:"if_versions"`
	IfVersion         *int64           `json:"if_version"`
	IfAbsent          bool             `json:"if_absent"`
	TTL               *time.Duration   `json:"ttl_ms"`
	Timeout           time.Duration    `json:"timeout_ms"`
	Cancel            time.Duration    `json:"cancel_ms"`
}

type answer = map[string]any

var slices = map[string]any{
	"bool": []bool{}, "int8": []int8{}, "int16": []int16{}, "int32": []int32{}, "int64": []int64{},
	"uint8": []uint8{}, "uint16": []uint16{}, "uint32": []uint32{}, "uint64": []uint64{},
	"float32": []float32{}, "float64": []float64{}, "complex64": []complex64{}, "complex128": []complex128{},
	"float16": []tensift.Float16{}, "bfloat16": []tensift.BFloat16{},
	"float8_e4m3fn": []tensift.Float8E4M3FN{}, "float8_e5m2": []tensift.Float8E5M2{},
}

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func (v value) decode() any {
	switch {
	case v.Resident != nil:
		return tensift.Resident(*v.Resident)
	case v.Int != nil:
		return *v.Int
	case v.Float != nil:
		return *v.Float
	case v.Bool != nil:
		return *v.Bool
	}
	kind := reflect.TypeOf(slices[v.DType])
	length := len(v.Data) / int(kind.Elem().Size())
	data := reflect.MakeSlice(kind, length, length).Interface()
	must(binary.Decode(v.Data, binary.LittleEndian, data))
	return tensift.Tensor{Data: data, Shape: v.Shape}
}

func encode(tensor tensift.Tensor) value {
	encoded := value{Shape: tensor.Shape, Data: must(binary.Append([]byte{}, binary.LittleEndian, tensor.Data))}
	for name, slice := range slices {
		if reflect.TypeOf(slice) == reflect.TypeOf(tensor.Data) {
			encoded.DType = name
		}
	}
	return encoded
}

type puppet struct {
	client *tensift.Client
	next   func() (*tensift.Reply, error, bool)
}

func (p *puppet) connect(o order) (err error) {
	if p.client != nil {
		p.client.Close()
	}
	options := &tensift.Options{Token: o.Token, Namespace: o.Namespace}
	if o.Retries != nil {
		options.Retries = cmp.Or(*o.Retries, -1)
	}
	if o.CA != "" {
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		options.TLS.RootCAs.AppendCertsFromPEM(must(os.ReadFile(o.CA)))
	}
	if o.Cert != "" {
		options.TLS.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(o.Cert, o.Key))}
	}
	p.client, err = tensift.Connect(o.Address, options)
	return err
}

func one(tensor tensift.Tensor, err error) (answer, error) {
	return answer{"results": []tensift.Tensor{tensor}}, err
}

func all(reply *tensift.Reply, err error) (answer, error) {
	if err != nil {
		return nil, err
	}
	return answer{"results": reply.Results}, nil
}

func (p *puppet) call(ctx context.Context, o order, v tensift.Vars) (answer, error) {
	c := p.client
	switch o.Call {
	case "connect":
		return answer{}, p.connect(o)
	case "run":
		return all(c.Run(ctx, tensift.Text{Source: o.Text, Vars: v, Writes: o.Writes, IfVersions: o.IfVersions}))
	case "select":
		return one(c.MaskedSelect(ctx, v["x"], v["mask"]))
	case "assign":
		return one(c.MaskedAssign(ctx, v["x"], v["mask"], v["value"]))
	case "reshape_like":
		return one(c.ReshapeLike(ctx, v["x"], v["like"]))
	case "put":
		options := &tensift.PutOptions{IfVersion: o.IfVersion, IfAbsent: o.IfAbsent, Transient: o.Transient}
		if o.TTL != nil {
			options.TTL = new(*o.TTL * time.Millisecond)
		}
		_, err := c.Put(ctx, o.Name, v["x"], options)
		return answer{}, err
	case "get":
		tensor, info, err := c.Get(ctx, o.Name)
		return answer{"results": []tensift.Tensor{tensor}, "version": info.Version}, err
	case "append":
		rows, _, err := c.Append(ctx, o.Name, v["rows"], o.IfVersion)
		return answer{"rows": []int{rows.Start, rows.Stop}}, err
	case "delete":
		info, err := c.Delete(ctx, o.Name, o.IfVersion)
		return answer{"version": info.Version}, err
	case "list":
		infos, err := c.List(ctx, o.Name)
		listed := []any{}
		for _, info := range infos {
			listed = append(listed, []any{info.Name, info.DType, info.Shape, info.TTL > 0})
		}
		return answer{"listed": listed}, err
	case "watch":
		p.next, _ = iter.Pull2(c.Watch(context.Background(), o.Text, v))
	}
	reply, err, _ := p.next()
	return all(reply, err)
}

func (p *puppet) obey(o order) (reply answer) {
	values := tensift.Vars{}
	for name, v := range o.Values {
		values[name] = v.decode()
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if o.Cancel > 0 {
		time.AfterFunc(o.Cancel*time.Millisecond, cancel)
	}
	if o.Timeout > 0 {
		var stop func()
		ctx, stop = context.WithTimeout(ctx, o.Timeout*time.Millisecond)
		defer stop()
	}
	start := time.Now()
	for range *cmp.Or(o.Repeat, new(1)) {
		var err error
		if reply, err = p.call(ctx, o, values); err != nil {
			failure, _ := errors.AsType[*tensift.Error](err)
			return answer{"reason": failure.Reason, "message": failure.Message}
		}
	}
	reply["seconds"] = time.Since(start).Seconds()
	results, _ := reply["results"].([]tensift.Tensor)
	encoded := []value{}
	for _, result := range results {
		encoded = append(encoded, encode(result))
	}
	reply["results"] = encoded
	return reply
}

func main() {
	var p puppet
	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var o order
		must(0, orders.Decode(&o))
		must(0, json.NewEncoder(os.Stdout).Encode(p.obey(o)))
	}
}
