# frozen_string_literal: true

module Blobsync
  # Retries changes that could not be sent. Each keeps its changed_at, so a late one cannot undo a newer one.
  class DeliveryJob < Job
    # The attempt after which Fallback has Rails write the metadata, about seven seconds after the commit.
    # The retries continue, so the deployment checks Rails's write once it is back.
    FALLBACK_ATTEMPT = 3

    # The argument holds custom metadata, which may be private.
    self.log_arguments = false

    retry_on Unavailable, attempts: ATTEMPTS, wait: BACKOFF

    # Retry for about four weeks, to leave time for an upgrade. The deployment remembers a delete for only 30 days,
    # so a put that came any later could bring back its record of a purged blob.
    retry_on Outdated, attempts: 4000, wait: BACKOFF

    # Sends one batch. +json+ is an array of changes, as JSON text.
    def perform(json)
      changes = JSON.parse(json, symbolize_names: true, max_nesting: false)
      delivery.attempt(changes, timeout: Client::BACKGROUND_TIMEOUT)
    rescue Unavailable
      Fallback.write(changes) if executions == FALLBACK_ATTEMPT
      raise
    end
  end
end
