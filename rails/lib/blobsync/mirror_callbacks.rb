# frozen_string_literal: true

module Blobsync
  # Prepended to Active Storage's mirror service: reports a blob once its copies exist.
  # Up to Rails 8.1 a copy has no metadata, and Google's gem guesses its type from the key.
  module MirrorCallbacks
    # Copies the object to the mirrors, as Rails does, and then reports its blob.
    def mirror(key, **)
      return super unless Blobsync.services.synced?(name)

      begin
        super.tap { AfterCommit.record { |changeset| changeset.upload(name.to_s, key) } }
      rescue StandardError
        UploadJob.report(name.to_s, key) # Some of the copies may exist.
        raise
      end
    end
  end
end
