# Bash functions that call tensift through grpcurl. They need GNU's split and base64.

# call METHOD [GRPCURL_FLAG...]: sends the JSON messages on standard input, and prints the replies.
call() {
  local flags=(-plaintext)
  [[ -z ${TENSIFT_TLS_CA:-} ]] || flags=(-cacert "$TENSIFT_TLS_CA")
  # grpcurl expands the variable itself, which keeps the token off its command line.
  [[ -z ${TENSIFT_TOKEN:-} ]] ||
    flags+=(-expand-headers -H 'authorization: Bearer ${TENSIFT_TOKEN}')
  TENSIFT_TOKEN=${TENSIFT_TOKEN:-} grpcurl "${flags[@]}" "${@:2}" -d @ \
    "${TENSIFT_SERVER:-127.0.0.1:50051}" "tensift.v1.TensorService/$1"
}

# to_chunks NAME: turns the raw elements on standard input into ExecuteBidi's messages.
# Here and below, NAME must be one that JSON spells with no escape.
to_chunks() {
  name=$1 SHELL=$BASH split --bytes=1M \
    --filter='printf "{\"chunk\": {\"name\": \"%s\", \"data\": \"%s\"}}\n" "$name" "$(base64 -w0)"'
}

# from_chunks NAME: turns the streamed reply on standard input into one output's raw elements.
from_chunks() {
  awk -F '"' -v name="$1" '
    $2 == "name" { wanted = $4 == name }
    $2 == "data" && wanted { print $4 }' | base64 --decode
}
