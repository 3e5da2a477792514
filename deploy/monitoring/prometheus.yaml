global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: toolmend
    static_configs:
      - targets: ["toolmend-1:8081", "toolmend-2:8081"]
