# frozen_string_literal: true

require_relative "../support/recorded_case"

# Which Active Storage services are synced.
class ServicesTest < RecordedCase
  STORAGE = { gcs: { service: "GCS" }, cold: { service: "GCS" }, s3: { service: "S3" }, cdn: { service: "CdnGCS" },
              both: { service: "Mirror", primary: "s3", mirrors: [:gcs] },
              nested: { service: "Mirror", primary: "both", mirrors: %w[cold gcs] } }.freeze

  test "the default is every service on GCS, reached through mirrors too" do
    services = Blobsync::Services.new(STORAGE)

    assert_equal %w[gcs cold], services.names
    assert_equal %w[gcs cold both nested], services.sources
    assert_equal [%w[gcs], %w[gcs cold], [], []], %w[both nested s3 retired].map { services.targets(_1) }
  end

  test "a list is taken as it is, and a mirror in it stands for its GCS members" do
    assert_equal %w[cdn gcs], Blobsync::Services.new(STORAGE, %i[cdn both]).names
    assert_empty Blobsync::Services.new(STORAGE, []).names
  end
end
