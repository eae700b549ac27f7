# frozen_string_literal: true

require "rails"
require "active_storage/engine"

require_relative "blobsync/version"
require_relative "blobsync/errors"
require_relative "blobsync/after_commit"
require_relative "blobsync/attachment_callbacks"
require_relative "blobsync/blob_callbacks"
require_relative "blobsync/change"
require_relative "blobsync/client"
require_relative "blobsync/database"
require_relative "blobsync/delivery"
require_relative "blobsync/mirror_callbacks"
require_relative "blobsync/rows"
require_relative "blobsync/services"
require_relative "blobsync/railtie"

# Reports changes to Active Storage blobs to a blobsync deployment, which writes each object's metadata to
# Google Cloud Storage (GCS). docs/rails.md is the manual.
#
# A change passes through these parts, in order:
#
# 1. BlobCallbacks, AttachmentCallbacks or MirrorCallbacks notices it.
# 2. AfterCommit holds it until the transaction commits.
# 3. Changeset merges it with the transaction's other changes, and Change builds its JSON document.
# 4. Delivery sends it through Client. If that fails, DeliveryJob retries, and Fallback has Rails write to GCS.
module Blobsync
  # Loaded on first use. Loading a job class now would load Active Job before the app has configured it.
  autoload :DeliveryJob, "blobsync/delivery_job"
  autoload :Job, "blobsync/job"
  autoload :UploadJob, "blobsync/upload_job"
  autoload :Doctor, "blobsync/doctor"
  autoload :Export, "blobsync/export"

  # The most blobs that Blobsync.sync sends at live priority. More go as bulk work, which never delays users' changes.
  LIVE_SYNC_LIMIT = 100

  class << self
    # The Client that calls the API, and the Delivery that sends changes with it. Both are nil when no URL is set.
    attr_reader :client, :delivery

    # The gem's settings: the app's config.blobsync.
    def config
      Railtie.config.blobsync
    end

    # The Active Storage services that the gem syncs.
    def services
      @services ||= Services.of_application(config.services)
    end

    # Reports blobs that were written without callbacks, as by update_all, and returns how many it reported.
    # +blobs+ is a relation, a blob or an array of blobs. +dropped+ names custom metadata keys that the write removed.
    # Inside a transaction, it sends after the commit. With no URL set, it does nothing and returns 0.
    def sync(blobs, dropped: [])
      ids = ids_of(blobs)
      return 0 unless delivery

      priority = ids.size > LIVE_SYNC_LIMIT ? "bulk" : "live"
      dropped = Array(dropped).map(&:to_s)
      Rows.each_locked(ids).sum do |rows|
        AfterCommit.record { |changeset| rows.each { |row| changeset.put(row, dropped:, priority:) } }
        rows.size
      end
    end

    # Builds the client and installs the callbacks. Railtie calls it at boot.
    # It also checks the settings and the database, so that a mistake fails the boot and not every later update.
    def start
      @client = Client.new(config.url, region: config.region)
      @delivery = Delivery.new(client, timeout: config.timeout)
      install_callbacks
      services
      Database.current
    end

    private

    def install_callbacks
      ActiveSupport.on_load(:active_storage_attachment) { include AttachmentCallbacks }
      ActiveSupport.on_load(:active_storage_blob) do
        BlobCallbacks.install(self)
        require "active_storage/service/mirror_service"
        ActiveStorage::Service::MirrorService.prepend(MirrorCallbacks)
      end
    end

    def ids_of(blobs)
      return blobs.ids.uniq if blobs.is_a?(ActiveRecord::Relation) && blobs.klass <= ActiveStorage::Blob

      records = Array.wrap(blobs)
      return records.map(&:id).uniq if records.all?(ActiveStorage::Blob)

      raise ArgumentError, "Blobsync.sync takes ActiveStorage::Blob records, " \
                           "not #{records.map(&:class).uniq.join("/")}. Pass blobs, such as user.avatar.blob."
    end
  end
end
