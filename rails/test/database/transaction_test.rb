# frozen_string_literal: true

require_relative "../support/recorded_case"

# What the gem sends after commits, rollbacks and savepoints.
class TransactionTest < RecordedCase
  test "nothing is sent before the commit or after a rollback" do
    blob = create_blob
    Blob.transaction do
      blob.update!(filename: "b.txt")
      blob.destroy!
      assert_empty sent
      raise ActiveRecord::Rollback
    end

    assert_empty sent
  end

  test "a savepoint that rolls back takes only its own change with it" do
    blob = create_blob
    Blob.transaction do
      Blob.transaction(requires_new: true) { blob.update!(filename: "kept.txt") }
      Blob.transaction(requires_new: true) { blob.update!(filename: "undone.txt") && raise(ActiveRecord::Rollback) }
      assert_empty sent
    end

    assert_equal ["kept.txt"], sent("filename")
  end

  test "every instance that a transaction saves is reported, even if reloaded" do
    blob = create_blob
    Blob.transaction do
      blob.update!(byte_size: 2)
      Blob.find(blob.id).tap { _1.update!(filename: "b.txt") }.reload
      Blob.find(blob.id).update!(content_type: "text/csv")
    end

    assert_equal [%w[b.txt text/csv]], sent("filename", "content_type")
  end

  test "a blob gets one change, with its last state and each key that was dropped on the way" do
    blob = create_blob(metadata: { identified: true, analyzed: true, custom: { a: "1", b: "2", c: "3" } })
    Blob.transaction do
      blob.update!(metadata: blob.metadata.merge(custom: { c: "3" }))
      Blob.transaction(requires_new: true) { Document.create!(file: blob) && blob.update!(filename: "b.txt") }
      blob.update!(metadata: blob.metadata.merge(custom: { b: "again" }))
    end

    assert_equal [{ "a" => nil, "b" => "again", "c" => nil }], sent_custom
    assert_equal ["b.txt"], sent("filename")
  end

  test "a transaction's changes share one request" do
    blobs = Array.new(3) { create_blob }
    Blob.transaction do
      blobs.each { _1.update!(filename: "b.txt") }
      Blob.transaction(requires_new: true) { blobs.first.destroy! && raise(ActiveRecord::Rollback) }
      blobs.last.destroy!
    end
    blobs.second.update!(filename: "c.txt")

    assert_equal [nil, nil, "delete", nil], sent("op")
    assert_equal [3, 1], RECORDER.requests.map { JSON.parse(_1.body).size }
  end

  test "a committed change is sent although another record's after_commit raises" do
    blob = create_blob
    document = Document.new
    document.define_singleton_method(:committed!) { |**| raise IOError }

    assert_raises(IOError) { Blob.transaction { document.save! && blob.update!(filename: "b.txt") } }
    assert_equal ["b.txt"], sent("filename")
  end
end
