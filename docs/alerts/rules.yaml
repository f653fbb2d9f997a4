groups:
  - name: slipway
    rules:
      - alert: SlipwayJobFailed
        # A CronJob keeps its last failed Job however often it has succeeded since.
        expr: kube_job_failed{condition="true", job_name=~".*slipway.*", job_name!~".*-renew-[0-9]+"} == 1
      - alert: SlipwayRenewalIsFailing
        # A CronJob that has never succeeded has no time of its last success.
        expr: |
          time() - (
            kube_cronjob_status_last_successful_time{cronjob=~".*slipway.*-renew"}
            or kube_cronjob_created{cronjob=~".*slipway.*-renew"}
          ) > 3600
