# frozen_string_literal: true

module Blobsync
  # Sends changes again exactly as they were, so their changed_at keeps a late one from undoing a newer one.
  class DeliveryJob < ActiveJob::Base
    # The argument holds custom values.
    self.log_arguments = false

    # The change is committed. From Rails 7.2 its job could otherwise wait for a transaction on another
    # database, and be dropped with it.
    if respond_to?(:enqueue_after_transaction_commit=)
      self.enqueue_after_transaction_commit = ActiveJob::VERSION::MAJOR < 8 ? :never : false
    end

    queue_as { Blobsync.config.queue || ActiveJob::Base.default_queue_name }

    # About two days in all. The last failure is raised to the queue, which keeps the job by its own rules.
    retry_on Unavailable, attempts: 300, wait: ->(executions) { [2**executions, 600].min * rand(0.85..1.15) }

    # Active Job logs a queue's error, and a database's can quote the statement with the argument in it.
    around_enqueue do |job, enqueue|
      enqueue.call
      raise job.enqueue_error if job.try(:enqueue_error)
    rescue StandardError => e
      raise Error, "the queue raised #{e.class}", cause: nil
    end

    def perform(json)
      raise Unavailable, "BLOBSYNC_URL is not set in the process that runs jobs" unless Blobsync.delivery

      changes = JSON.parse(json, symbolize_names: true, max_nesting: false)
      Blobsync.delivery.attempt(changes, timeout: Client::PATIENT_TIMEOUT)
    end
  end
end
