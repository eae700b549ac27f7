# frozen_string_literal: true

require_relative "../support/stack_case"

# Changes made in the app reach their objects.
class ArrivalTest < StackCase
  test "a file that the server attaches is uploaded, and its rename arrives" do
    document = Document.create!(file: { io: StringIO.new(HTML), filename: "a.html" })
    run_due_jobs
    (blob = document.file.blob).update!(filename: "b.html")
    await_state(blob)

    assert_equal ["application/octet-stream", attachment("b.html")],
                 object(blob).values_at("contentType", "contentDisposition")
  end

  test "a rename, a dropped custom key and a purge all arrive" do
    blob = stored_blob(custom: { tenant: "acme", draft: "yes" }, key: "a folder/#{SecureRandom.hex}?é")
    document = Document.create!(file: blob)
    browser.patch "/documents/#{document.id}", params: { filename: "b.txt" }
    await_state(blob)
    assert_equal attachment("b.txt"), object(blob)["contentDisposition"]

    blob.update!(metadata: { custom: { tenant: "acme" } })
    await_state(blob)
    assert_equal({ "tenant" => "acme" }, object(blob)["metadata"])

    browser.delete "/documents/#{document.id}"
    assert await_state(blob, "deleted")
  end

  test "a mirror's change reaches both buckets" do
    blob = stored_blob(service_name: "mirrored", buckets: %w[blobsync-dev blobsync-backup])
    blob.update!(content_type: "text/csv")

    { "google" => "blobsync-dev", "backup" => "blobsync-backup" }.each do |service_name, bucket|
      await_state(blob, service_name:)
      assert_equal "text/csv", object(blob, bucket:)["contentType"]
    end
  end

  test "sync delivers what update_all wrote" do
    blob = stored_blob(custom: { draft: "yes" })
    Blob.update_all(content_type: "text/csv", metadata: {})
    Blobsync.sync(Blob.all, dropped: %w[draft])
    await_state(blob)

    assert_equal "text/csv", object(blob)["contentType"]
    assert_empty object(blob)["metadata"].to_h
  end

  test "an uploader's oversized name and metadata do not keep a page from being made a download" do
    blob = stored_blob(content_type: "image/png")
    blob.update_columns(filename: "#{"n" * 5.megabytes}.png", metadata: { custom: { padding: "x" * 5.megabytes } })
    blob.update!(content_type: "text/html")

    assert_match "over 8 KiB", await_state(blob, "failed").dig("last_error", "message")
    assert_equal "application/octet-stream", object(blob)["contentType"]
    assert_match(/\Aattachment; filename="n+\.png"/, object(blob)["contentDisposition"])
  end

  test "a change that the deployment refuses is reported and not retried" do
    failures = events("failure.blobsync") { create_blob(key: "..").update!(filename: "b.txt") }

    assert_equal [Blobsync::Refused], failures.pluck(:error).map(&:class)
    assert_match "key", failures.first[:error].message
    assert_empty jobs
  end

  test "with the API down a request succeeds, and Sidekiq delivers the change later" do
    document = Document.create!(file: blob = stored_blob(metadata: { identified: true, analyzed: true }))
    await_state(blob)
    assert_equal "204", rails!("runner", <<~RUBY, BLOBSYNC_URL: unreachable_url, QUEUE_ADAPTER: "sidekiq").lines.last
      print ActionDispatch::Integration::Session.new(Rails.application).patch("/documents/#{document.id}?filename=b.txt")
    RUBY
    assert_equal attachment("a.txt"), object(blob)["contentDisposition"]

    with_sidekiq { eventually("the change") { status(blob)["filename"] == "b.txt" } }
    await_state(blob)
    assert_equal attachment("b.txt"), object(blob)["contentDisposition"]
  end

  private

  def with_sidekiq
    File.write(settings = scratch("sidekiq.yml"), ":poll_interval_average: 1\n:concurrency: 1\n")
    pid = spawn({ "QUEUE_ADAPTER" => "sidekiq" }, "sidekiq", "--config", settings,
                chdir: Rails.root, %i[out err] => [ENV.fetch("APP_LOG"), "a"])
    yield
  ensure
    Process.kill(:KILL, pid) && Process.wait(pid) if pid
  end
end
