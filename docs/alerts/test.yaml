rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kube_cronjob_created{cronjob="well-slipway-renew"}', values: 0+0x120}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="well-slipway-renew"}', values: 0+60x120}
      - {series: 'kube_cronjob_created{cronjob="never-slipway-renew"}', values: 0+0x120}
      - {series: 'kube_cronjob_created{cronjob="stopped-slipway-renew"}', values: 0+0x120}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="stopped-slipway-renew"}', values: 1800+0x120}
      - {series: 'kube_job_failed{condition="true", job_name="shop-slipway-r2"}', values: 1+0x120}
      - {series: 'kube_job_failed{condition="true", job_name="well-slipway-renew-29000000"}', values: 1+0x120}
    alert_rule_test:
      - {alertname: SlipwayRenewalIsFailing, eval_time: 50m, exp_alerts: []}
      - alertname: SlipwayRenewalIsFailing
        eval_time: 70m
        exp_alerts: [{exp_labels: {cronjob: never-slipway-renew}}]
      - alertname: SlipwayRenewalIsFailing
        eval_time: 100m
        exp_alerts: [{exp_labels: {cronjob: never-slipway-renew}}, {exp_labels: {cronjob: stopped-slipway-renew}}]
      - alertname: SlipwayJobFailed
        eval_time: 10m
        exp_alerts: [{exp_labels: {condition: "true", job_name: shop-slipway-r2}}]
