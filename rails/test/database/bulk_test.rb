# frozen_string_literal: true

require_relative "../support/recorded_case"

# Blobsync.sync and the export.
class BulkTest < RecordedCase
  test "sync sends what update_all and update_columns wrote, for synced services" do
    blobs = [create_blob, create_blob, create_blob(service_name: "local")]
    Blob.update_all(content_type: "text/csv")
    blobs.first.update_columns(filename: "b.csv")

    assert_equal 2, Blobsync.sync(Blob.order(id: :desc).limit(3))
    assert_equal [%w[a.txt text/csv live], %w[b.csv text/csv live]], sent("filename", "content_type", "priority").sort
    assert_equal [["download", true]], sent("serving", "force").uniq
  end

  test "sync sends null for the dropped keys that the row lacks" do
    Blobsync.sync(create_blob(metadata: { custom: { kept: "1" } }), dropped: %i[gone kept])

    assert_equal [{ "gone" => nil, "kept" => "1" }], sent_custom
  end

  test "sync in a transaction that rolls back sends nothing" do
    blob = create_blob
    Blob.transaction { Blobsync.sync(blob) && raise(ActiveRecord::Rollback) }

    assert_empty sent
  end

  test "sync refuses records whose ids are not blobs' ids" do
    error = assert_raises(ArgumentError) { Blobsync.sync(Document.where(id: Document.create!)) }

    assert_match "not Document", error.message
  end

  test "a large sync is bulk work, and sends each blob once" do
    keys = insert_blobs(620)

    assert_equal 620, Blobsync.sync(Blob.all)
    assert_equal keys, sent("key").sort
    assert_equal ["bulk"], sent("priority").uniq
  end

  test "a large sync does not turn an update in its transaction into bulk work" do
    insert_blobs(101)
    Blob.transaction { Blob.first.update!(filename: "b.txt") && Blobsync.sync(Blob.all) }

    assert_equal({ ["b.txt", nil] => 1, %w[a.txt bulk] => 100 }, sent("filename", "priority").tally)
  end

  test "the export has a timed line, with the app's verdict, for each synced copy of each blob" do
    keys = insert_blobs(620)
    create_blob(service_name: "local")
    create_blob(service_name: "mirrored", key: "mirrored", filename: "two\nlines.txt")
    path = scratch("blobs.jsonl")

    assert_equal 621, Blobsync::Export.to_file(path)
    lines = File.readlines(path).map { JSON.parse(_1) }
    assert_equal keys + %w[mirrored mirrored], lines.pluck("key").sort
    assert(lines.all? { Time.iso8601(_1["changed_at"]) })
    assert_equal [["download", nil]], lines.pluck("serving", "force").uniq
    assert_empty sent
  end

  test "a row whose metadata is not JSON does not stop the others" do
    blobs = [create_blob, create_blob]
    Blob.where(id: blobs.first).update_all("metadata = '{broken'")
    Blobsync.sync(Blob.all)

    assert_equal({ blobs.first.key => Blobsync::Change::NOT_AN_OBJECT, blobs.last.key => {} },
                 sent("key").zip(sent_custom).to_h)
  end

  private

  def insert_blobs(count)
    keys = Array.new(count) { format("key%04d", _1) }
    row = { filename: "a.txt", service_name: "google", byte_size: 1, checksum: "x", created_at: Time.now }
    Blob.insert_all(keys.map { |key| row.merge(key:) })
    keys
  end
end
