# frozen_string_literal: true

require_relative "changeset"

module Blobsync
  # Runs a block once the outermost transaction commits. The blocks of one transaction fill one Changeset,
  # which is then sent. Each instance is added to the transaction as if it were a record, so Active Record calls
  # its transaction callbacks.
  #
  # A model's after_commit would lose changes. It runs on only one instance of each row, ignores savepoints
  # that were rolled back, and is skipped when an earlier callback raises.
  class AfterCommit
    # Maps each transaction that is committing to its group: its instances of this class, oldest first.
    GROUPS = ObjectSpace::WeakMap.new
    private_constant :GROUPS

    # Registers a block with the current transaction, or with a new one if none is open.
    # The block gets the transaction's Changeset after the commit, and is never called after a rollback.
    def self.record(&callback)
      ActiveStorage::Blob.connection_pool.with_connection do |connection|
        connection.transaction { connection.add_transaction_record(new(connection, callback)) }
      end
    end

    def initialize(connection, callback)
      @connection = connection
      @callback = callback
      @group = [self]
    end

    # Active Record's hook before a commit. It adds this instance to the transaction's group.
    # Only the outermost transaction calls it, so one group covers every savepoint that was not rolled back.
    def before_committed!
      @group = (GROUPS[@connection.current_transaction] ||= []) << self
    end

    # Active Record's hook after a commit. The group's last instance runs every block and sends the Changeset.
    # It is left to the last because Rails has uploaded the attached files by then.
    # The should_run_callbacks argument is ignored, because the data is committed either way.
    def committed!(**)
      return unless equal?(@group.last)

      changeset = Changeset.new
      @group.each { |member| member.callback.call(changeset) }
      changeset.deliver
    end

    # Active Record's hook after a rollback. There is nothing to undo, since the block has not run.
    def rolledback!(**); end

    # Tells Active Record to call the hooks above.
    def trigger_transactional_callbacks?
      true
    end

    protected

    # The block that was given to AfterCommit.record.
    attr_reader :callback
  end
end
