# frozen_string_literal: true

require_relative "fallback"
require_relative "report"

module Blobsync
  # Sends changes to the deployment in batches, and handles the results. DeliveryJob retries a batch that fails.
  class Delivery
    # The batch size. It keeps a request under the API's 4 MiB even if every change is as large as Change allows.
    CHANGES_PER_REQUEST = 40

    # How long after a failed send new changes go straight to the job queue. It acts as a circuit breaker: in an
    # outage, a web request waits for one timeout, however many blobs it updates.
    PAUSE_SECONDS = 5

    # The API's error code for a change that was valid but could not be stored.
    UNRECORDED = "unrecorded"

    # Whether these results come from a deployment that is older than the gem. It refuses the `serving` field.
    def self.outdated?(results)
      results.any? { |result| result.dig("error", "field") == "serving" }
    end

    def initialize(client, timeout:)
      unless timeout.is_a?(Numeric) && timeout.positive?
        raise ConfigurationError, "config.blobsync.timeout must be a positive number of seconds, not #{timeout.inspect}"
      end

      @client = client
      @timeout = timeout.to_f
      @paused_until = 0.0
    end

    # Sends the changes, and queues a DeliveryJob for each batch that it cannot send now. Never raises.
    def deliver(changes)
      changes.each_slice(CHANGES_PER_REQUEST) do |batch|
        enqueue(batch) if now < @paused_until || !sent?(batch)
      end
    end

    # Sends one batch, once. It reports the changes that are refused, and raises Unavailable if a retry is needed.
    def attempt(changes, timeout:)
      results = ActiveSupport::Notifications.instrument("send.blobsync", blobs: Report.blobs(changes)) do |payload|
        payload[:results] = @client.post(changes, timeout:)
      end
      raise_if_retryable(results)
      changes.zip(results) { |change, result| handle_result(change, result) }
    rescue Refused => e
      handle_refusal(changes, e.message)
    end

    private

    def sent?(changes)
      attempt(changes, timeout: @timeout)
      true
    rescue StandardError => e
      @paused_until = now + PAUSE_SECONDS
      Report.warning(changes, "send failed, a job will retry: #{e.message}")
      false
    end

    def raise_if_retryable(results)
      if Delivery.outdated?(results)
        raise Outdated, "the deployment is older than this gem, and refuses its changes. Upgrade the blobsync stack"
      end

      unrecorded = results.count { |result| result.dig("error", "code") == UNRECORDED }
      return if unrecorded.zero?

      raise Unavailable, "the deployment could not store #{unrecorded} of #{results.size} changes. " \
                         "If this lasts, run `blobsync doctor`"
    end

    def handle_result(change, result)
      handle_refusal([change], result.dig("error", "message").inspect) if result["error"]
      return unless result["warning"]

      Report.warning([change], "the deployment accepted the change without its custom metadata: " \
                               "#{result["warning"].to_json}. Correct the blob's metadata[:custom] and save it")
    end

    def handle_refusal(changes, reason)
      Report.failure(changes, Refused.new("the deployment refused the change, and it will not be retried: #{reason}. " \
                                          "Run bin/rails blobsync:doctor, fix the cause, then call Blobsync.sync " \
                                          "on the affected blobs"))
      Fallback.write(changes)
    end

    def enqueue(changes)
      Fallback.write(changes) unless DeliveryJob.schedule(Change.encode(changes), wait: 1, blobs: changes)
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end
end
