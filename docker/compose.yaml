# Replicas behind HAProxy, a server for resident tensors, and Prometheus: see docs/deployment.md.
name: tensift

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # It rotates, which the default driver does not.
  logging: {driver: local}

x-server: &server
  <<: *confined
  image: tensift
  pull_policy: never
  secrets: [tokens]

x-settings: &settings
  TENSIFT_TOKEN_FILE: /run/secrets/tokens
  # No caller of these servers would reach another by reconnecting.
  TENSIFT_MAX_CONNECTION_AGE: "0"

services:
  replica:
    <<: *server
    build: {context: .., dockerfile: docker/Dockerfile}
    scale: 3
    environment:
      <<: *settings
      # A tensor stored on one replica would be missing from the next call's, so they take none.
      TENSIFT_STORE_LIMIT: "0"
      TENSIFT_DATA_DIR: ""
      # In HAProxy, a call that a replica does not read yet holds up the rest of its client's. So
      # the intake has 4 MiB for every call, and one that lacks memory is soon told to try again.
      TENSIFT_MAX_CALLS: "128"
      TENSIFT_INTAKE_LIMIT: 512MiB
      TENSIFT_QUEUE_TIMEOUT: 1s
      TENSIFT_MEMORY_LIMIT: 1GiB
    # 1.25 times the memory limit, 128 MiB, and the intake.
    mem_limit: 2g
    # More than --drain-delay and --grace-period together.
    stop_grace_period: 30s

  haproxy:
    <<: *confined
    image: haproxy:3.2
    depends_on:
      replica: {condition: service_healthy}
    environment:
      LISTEN: 0.0.0.0:50051
      METRICS_LISTEN: 0.0.0.0:8405
      # Docker's own, which answers a service's name with the address of each of its containers.
      NAME_SERVER: 127.0.0.11:53
      REPLICAS: replica:50051
      ADMIN_PORT: "9090"
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["127.0.0.1:50051:50051"]
    stop_grace_period: 30s

  residents: &residents
    <<: *server
    environment: &resident-settings
      <<: *settings
      # There is no balancer to wait for.
      TENSIFT_DRAIN_DELAY: 0s
    volumes: ["residents:/data"]
    ports: ["127.0.0.1:50052:50051"]
    mem_limit: 8g
    stop_grace_period: 30s

  gpu:
    <<: *residents
    profiles: [gpu]
    environment:
      <<: *resident-settings
      TENSIFT_DEVICE: cuda
    volumes: ["gpu:/data"]
    ports: ["127.0.0.1:50053:50051"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus.yml:/etc/prometheus/prometheus.yml:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

secrets:
  # Compose mounts the file with its owner and mode, and the server runs as user 65532. So the file
  # must be readable by all, and it is the folder that keeps others out.
  tokens: {file: secrets/tokens}

volumes:
  residents:
  gpu:
  prometheus:
