# frozen_string_literal: true

require_relative "../support/recorded_case"

# The reports of direct uploads and of a mirror's copies.
class UploadJobTest < RecordedCase
  test "a direct upload is reported a minute after its URL expires, as its row then is" do
    blob = direct_upload(HTML, "a.html", "text/html")
    assert_in_delta 6.minutes.from_now.to_f, jobs.first[:at], 10
    assert_empty sent

    blob.update_columns(filename: "b.txt", content_type: "text/plain", metadata: { identified: true, custom: { a: 1 } })
    read_after = Time.now
    run_next_job
    assert_equal [["b.txt", "download", { "custom" => { "a" => 1 } }, true]],
                 sent("filename", "serving", "metadata", "force")
    assert_operator Time.iso8601(sent("changed_at").first), :>, read_after
    assert_empty jobs
  end

  test "each URL gets its own report, at its own expiry, unless the service is not synced" do
    create_blob.service_url_for_direct_upload(expires_in: 1.hour)
    local = create_blob(service_name: "local")
    local.service.stub(:url_for_direct_upload, ->(*, **) { "a URL" }) { local.service_url_for_direct_upload }

    assert_equal 1, jobs.size
    assert_in_delta 61.minutes.from_now.to_f, jobs.first[:at], 10
  end

  test "an upload that ends after the first check is reported at the second" do
    blob = begin_direct_upload(HTML, "a.html", "text/html")
    run_next_job
    assert_empty sent

    put_bytes
    run_next_job
    assert_equal [blob.key], sent("key")
  end

  test "a purge in the meantime leaves only its delete, even one during the job's call to GCS" do
    direct_upload(HTML, "a.html", "text/html").purge
    run_due_jobs(within: 1.day)
    blob = direct_upload(HTML, "a.html", "text/html")
    blob.service.stub(:exist?, ->(_) { blob.destroy! }) { run_due_jobs(within: 1.day) }

    assert_equal %w[delete delete], sent("op")
  end

  test "a direct upload to a mirror is reported only for the members that hold it" do
    with_default_service(:replicated) { direct_upload(HTML, "a.html", "text/html") }
    run_next_job

    assert_equal %w[google], sent("service_name")
  end

  test "the job tries again if GCS fails" do
    blob = direct_upload(HTML, "a.html", "text/html")
    blob.service.stub(:exist?, ->(_) { raise Google::Cloud::Error }) { run_next_job }
    run_next_job

    assert_equal [blob.key], sent("key")
  end

  { "cannot schedule" => NotImplementedError, "is down" => IOError }.each do |fault, error|
    test "a queue that #{fault} does not fail a direct upload, and the loss is reported" do
      failures = ActiveJob::Base.queue_adapter.stub(:enqueue_at, ->(*) { raise error }) do
        events("failure.blobsync") { begin_direct_upload(HTML, "a.html", "text/html") }
      end

      assert_equal 200, browser.response.status
      assert_instance_of Blobsync::Lost, failures.first[:error]
      assert_equal [Blob.last.key], failures.first[:blobs].pluck(:key)
    end
  end

  test "the copies that a mirror made before it failed are reported" do
    blob = Blob.create_and_upload!(io: StringIO.new(HTML), filename: "a.html", service_name: "local")
    blob.update_columns(service_name: "mirrored")
    blob.service.mirrors.last.stub(:upload, ->(*, **) { raise IOError }) do
      assert_raises(IOError) { blob.service.mirror(blob.key, checksum: blob.checksum) }
    end
    run_next_job

    assert_equal %w[google], sent("service_name")
  end

  test "copies are reported although their blob is still on a service that is not synced" do
    blob = Blob.create_and_upload!(io: StringIO.new(HTML), filename: "a.html", service_name: "local")
    Blob.services.fetch(:mirrored).mirror(blob.key, checksum: blob.checksum)
    run_due_jobs(within: 1.day)

    assert_equal [%w[google binary], %w[backup binary]], sent("service_name", "serving")
  end

  test "copies that were made before their row was committed are reported later" do
    blob = Blob.build_after_unfurling(io: io = StringIO.new(HTML), filename: "a.html", service_name: "replicated")
    blob.service.primary.upload(blob.key, io.tap(&:rewind))
    blob.service.mirror(blob.key, checksum: blob.checksum)
    run_next_job
    blob.save!
    run_next_job

    assert_equal %w[google backup], sent("service_name")
  end
end
