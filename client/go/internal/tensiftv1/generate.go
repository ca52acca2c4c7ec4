// Package tensiftv1 holds the protocol's messages. They are checked in so that users need no protoc;
// `go generate ./...` renews them after `./dev lint --fix`.
package tensiftv1

//go:generate sh -c "protoc --descriptor_set_in=../../../python/tensift/protocol.binpb --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=. --go_opt=module=tensift/v1 tensift/v1/tensor.proto tensift/v1/operations.proto tensift/v1/resident.proto tensift/v1/service.proto"
