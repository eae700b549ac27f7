# frozen_string_literal: true

require_relative "../support/recorded_case"

# What the gem sends when a blob is attached.
class AttachmentTest < RecordedCase
  ANALYZED = { identified: true, analyzed: true }.freeze

  test "attaching sends the row, though nothing updates it, in one request for the transaction" do
    blobs = Array.new(2) { create_blob(metadata: ANALYZED) }
    Blob.update_all(filename: "b.txt")
    Blob.transaction { (blobs * 2).each { Document.create!(file: _1) } }

    assert_equal blobs.map { [_1.key, "b.txt", true] }.sort, sent("key", "filename", "force").sort
    assert_equal 1, RECORDER.requests.size
    assert_empty jobs
  end

  test "attaching a direct upload, which identifies it, makes one change" do
    Document.create!(file: direct_upload(HTML, "a.png", "image/png").tap { _1.analyzed = true })

    assert_equal [%w[text/html binary]], sent("content_type", "serving")
  end

  test "a server upload that Rails analyzes in the request makes one request" do
    Document.create!(file: { io: StringIO.new(TEXT), filename: "a.txt" })

    assert_predicate Blob.last, :analyzed?
    assert_equal 1, RECORDER.requests.size
  end

  test "neither an earlier report of a blob nor an update that is rolled back stands in for its attachment" do
    blob = create_blob(metadata: ANALYZED).tap { _1.update!(filename: "b.txt") }
    Blob.transaction do
      Document.create!(file: blob)
      Blob.transaction(requires_new: true) { blob.update!(filename: "undone.txt") && raise(ActiveRecord::Rollback) }
    end

    assert_equal %w[b.txt b.txt], sent("filename")
  end

  test "an attachment that is rolled back, or on another service, sends nothing" do
    Blob.transaction { Document.create!(file: create_blob(metadata: ANALYZED)) && raise(ActiveRecord::Rollback) }
    Document.create!(file: create_blob(metadata: ANALYZED, service_name: "local"))

    assert_empty sent
    assert_empty jobs
  end

  test "a server upload is reported once its object exists, whatever else the transaction did first" do
    other = create_blob
    existed = nil
    RECORDER.answer do |changes|
      existed = Blob.service.exist?(changes.last["key"])
      [202, changes.map { {} }]
    end
    upload = { io: StringIO.new(TEXT), filename: "a.txt", metadata: ANALYZED }
    Blob.transaction { other.update!(filename: "b.txt") && Document.create!(file: upload) }

    assert_equal 2, sent.size
    assert existed
  end

  test "if the row cannot be read after the commit, the request succeeds and a job reports it" do
    blob = Blob.create_and_upload!(io: StringIO.new(TEXT), filename: "a.txt", metadata: ANALYZED)
    Blobsync::Rows.stub(:available, ->(*) { raise ActiveRecord::StatementInvalid }) { Document.create!(file: blob) }
    assert_empty sent

    run_next_job
    assert_equal [blob.key], sent("key")
  end

  # SQLite lets no second writer in while a transaction is open.
  unless SQLITE
    test "transactions that attach one blob at once neither wait for each other nor deadlock" do
      blob = Blob.create_and_upload!(io: StringIO.new(TEXT), filename: "a.txt", metadata: ANALYZED)
      Blob.transaction do
        Document.create!(file: blob)
        other = in_process { Document.create!(file: blob) }
        Timeout.timeout(PATIENCE) { other.call }
      end

      assert_includes sent("key"), blob.key
    end
  end
end
