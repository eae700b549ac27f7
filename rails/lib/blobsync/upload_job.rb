# frozen_string_literal: true

module Blobsync
  # Reports a blob's current row, for each synced service that holds its object. It runs after a direct upload,
  # and for any blob that could not be reported at once.
  # Services without the object are skipped, so that an abandoned upload does not end as `missing`.
  class UploadJob < Job
    # How long after its URL expires a direct upload is reported. It allows for clock skew.
    GRACE_PERIOD = 1.minute

    # How long the job waits to check once more, if it finds no row or no object. An upload that began in time
    # may still be running, or the row may not have been committed.
    RECHECK_DELAY = 15.minutes

    retry_on StandardError, attempts: ATTEMPTS, wait: BACKOFF

    # Queues the job to run after +wait+. Never raises.
    def self.report(service_name, key, wait: 1, last_look: false)
      blobs = Blobsync.services.targets(service_name).map { |target| { service_name: target, key: } }
      schedule(service_name, key, last_look, wait:, blobs:)
    end

    # Reports the blob. If it finds no row or no object, it queues one more check, unless +last_look+ is true.
    def perform(service_name, key, last_look)
      blob = ActiveStorage::Blob.unscoped.find_by(key:)
      changes = blob ? changes_for(blob, service_name) : []
      if changes.any?
        delivery.deliver(changes)
      elsif !last_look
        self.class.report(service_name, key, wait: RECHECK_DELAY, last_look: true)
      end
    end

    private

    # The puts to send. The row is read after the calls to GCS, so that no lock is held during them, and so that
    # nothing is sent for a blob that was purged meanwhile.
    def changes_for(blob, service_name)
      targets = services_holding(blob, service_name)
      row = Rows.find(blob.key)
      changes = row ? Change.puts_for(row, targets:) : []
      blob.identified? ? changes : changes.map { |change| without_custom(change) }
    end

    # The synced services that have the object. It tries both the job's service and the row's, because a mirror may
    # copy a blob before the app moves the blob to that mirror.
    def services_holding(blob, service_name)
      candidates = Blobsync.services.targets(service_name) | Blobsync.services.targets(blob.service_name)
      candidates.select { |name| blob.services.fetch(name).exist?(blob.key) }
    end

    # Leaves out the custom metadata, for a blob that is not yet identified. Rails identifies a blob on attaching it.
    # An anonymous uploader could otherwise send invalid metadata, and set off the deployment's alarm for failed blobs.
    def without_custom(change)
      change.except(:metadata).merge(keep_custom: true)
    end
  end
end
