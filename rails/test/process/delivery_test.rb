# frozen_string_literal: true

require_relative "../support/recorded_case"
require_relative "../support/gate"

# Sends that fail: retries, refusals and what is logged.
class DeliveryTest < RecordedCase
  SECRET = { custom: { token: "a-custom-value" } }.freeze

  # Its own pool is all that Active Record knows of a second database.
  class OtherDatabase < ActiveRecord::Base
    establish_connection ENV.fetch("DATABASE_URL")
  end

  test "a send publishes an event with the blobs and their results" do
    blob = create_blob
    payloads = events("send.blobsync") { blob.update!(filename: "b.txt") }

    assert_equal [[{ service_name: "google", key: blob.key, op: "put" }]], payloads.pluck(:blobs)
    assert_equal [[{ "outcome" => "queued" }]], payloads.pluck(:results)
  end

  { "an outage" => [503, { error: { message: "try later" } }], "throttling" => [429, {}],
    "a missing permission" => [403, { message: "Forbidden" }], "a wrong URL" => [404, "<html>"],
    "a page that is not blobsync's" => [200, "welcome"], "too few results" => [202, []],
    "a change that was not recorded" => [207, [{ error: { code: "unrecorded" } }]] }.each do |name, answer|
    test "after #{name}, a job sends the same change until it is accepted" do
      blob = create_blob(metadata: SECRET)
      RECORDER.answer { answer }
      blob.update!(filename: "b.txt")
      blob.update_columns(filename: "c.txt")
      run_next_job
      RECORDER.answer { [202, [{ outcome: "queued" }]] }
      run_next_job

      assert_equal [RECORDER.requests.first.body] * 3, RECORDER.requests.map(&:body)
      assert_empty jobs
    end
  end

  [[422, { error: { message: "no such service" } }],
   [207, [{ error: { code: "invalid", message: "no such service" } }]]].each do |answer|
    test "a refusal under #{answer.first} is reported and not retried" do
      RECORDER.answer { answer }
      failures = events("failure.blobsync") { create_blob.update!(filename: "b.txt") }

      assert_equal [Blobsync::Refused], failures.pluck(:error).map(&:class)
      assert_match "no such service", failures.first[:error].message
      assert_empty jobs
    end
  end

  test "an API that never answers costs one timeout, however many blobs change" do
    configure(timeout: 0.5)
    answer = Gate.new
    RECORDER.answer { answer.wait && [503, {}] }
    blobs = Array.new(5) { create_blob }
    attempts = events("send.blobsync") { blobs.each { _1.update!(filename: "b.txt") } }
    eventually("the request") { sent.any? }
    answer.open

    assert_equal [Blobsync::Unavailable], attempts.pluck(:exception_object).map(&:class)
    assert_equal 5, jobs.size
  end

  test "sends resume after the pause" do
    RECORDER.answer { [503, {}] }
    create_blob.update!(filename: "b.txt")
    RECORDER.reset

    assert eventually("a direct send") { create_blob.update!(filename: "c.txt") && sleep(0.2) && sent.any? }
  end

  # Only Rails 7.2 and later can defer a job.
  test "a rollback in another database does not take the job with it" do
    configure(url: unreachable_url)
    blob = create_blob
    OtherDatabase.transaction { blob.update!(filename: "b.txt") && raise(ActiveRecord::Rollback) }

    assert_equal "b.txt", blob.reload.filename.to_s
    assert_equal 1, jobs.size
  end

  test "when the queue is down too, the update succeeds and the loss is reported" do
    configure(url: unreachable_url)
    blob = create_blob
    failures = ActiveJob::Base.queue_adapter.stub(:enqueue_at, ->(*) { raise IOError, "queue down" }) do
      events("failure.blobsync") { assert blob.update(filename: "b.txt") }
    end

    assert_instance_of Blobsync::Lost, failures.first[:error]
    assert_equal [blob.key], failures.first[:blobs].pluck(:key)
  end

  test "a queue's error that quotes the job reaches no log and no subscriber" do
    configure(url: unreachable_url)
    blob = create_blob(metadata: SECRET)
    start = File.size(ENV.fetch("APP_LOG"))
    quoting = ->(job, *) { raise IOError, "cannot insert #{job.arguments}" }
    published = ActiveJob::Base.queue_adapter.stub(:enqueue_at, quoting) do
      events(/\A(failure\.blobsync|enqueue_at\.active_job)\z/) { blob.update!(filename: "b.txt") }
    end
    errors = published.filter_map { _1[:error] || _1[:exception_object] }.map(&:full_message)

    assert_equal 2, errors.grep(/the queue raised IOError/).size
    assert_no_match(/a-custom-value/, errors.join + File.read(ENV.fetch("APP_LOG"), nil, start))
  end

  test "a subscriber that raises does not fail the update" do
    ActiveSupport::Notifications.subscribed(->(*) { raise IOError }, /\.blobsync\z/) do
      RECORDER.answer { [422, {}] }
      assert create_blob.update(filename: "b.txt")
    end
  end

  test "neither custom values nor a gateway's echo of the request reach the log" do
    blob = create_blob(metadata: SECRET)
    RECORDER.answer { [403, { message: "The canonical request was x-amz-security-token:a-session-token" }] }
    start = File.size(ENV.fetch("APP_LOG"))
    blob.update!(filename: "b.txt")
    run_next_job
    log = File.read(ENV.fetch("APP_LOG"), nil, start)

    assert_match(/\[blobsync\] send failed.*execute-api:Invoke.*#{blob.key}/, log)
    assert_no_match(/a-custom-value|a-session-token/, log)
  end
end
