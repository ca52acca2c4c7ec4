# Scrapes the services of compose.yaml.
global:
  scrape_interval: 15s

scrape_configs:
  - job_name: tensift
    dns_sd_configs:
      # The final dot keeps the host's search domains out of it.
      - names: [replica., residents., gpu.]
        type: A
        port: 9090
        refresh_interval: 10s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        regex: (.*)\.
        target_label: service

  - job_name: haproxy
    static_configs:
      - targets: ["haproxy:8405"]
