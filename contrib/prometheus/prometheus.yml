# Scrapes `rtally export`. To reach other machines, start it there with --listen 0.0.0.0:9879.
global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rtally
    static_configs:
      - targets:
          - 127.0.0.1:9879
