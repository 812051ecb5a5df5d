// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* /dev/fake_gpu: each write is one command, and a read gives its answer. For the guest only. */
#include <linux/kprobes.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "fake_gpu.h"

#define LONGEST_COMMAND 512

struct amdgpu_symbols real;
static struct module *amdgpu;

static int find_symbols(void)
{
	/* It is not exported, but a kprobe can tell where it is. */
	struct kprobe probe = { .symbol_name = "kallsyms_lookup_name" };
	int err = register_kprobe(&probe);
	void *(*look_up)(const char *name) = (void *)probe.addr;

	if (err)
		return err;
	unregister_kprobe(&probe);
	amdgpu = look_up("amdgpu:__this_module");
	if (!amdgpu)
		return -ENOENT;

#define FIND(name, type) real.name = look_up("amdgpu:" #name);
#define REQUIRE(name, type)                                    \
	if (!real.name) {                                      \
		pr_err("fake_gpu: amdgpu has no %s\n", #name); \
		err = -ENOENT;                                 \
	}
	AMDGPU_OPTIONAL_SYMBOLS(FIND)
	AMDGPU_SYMBOLS(FIND)
	AMDGPU_SYMBOLS(REQUIRE)
	return err;
}

static int session_open(struct inode *inode, struct file *file)
{
	struct session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return -ENOMEM;
	mutex_init(&session->lock);
	file->private_data = session;
	return stream_open(inode, file);
}

static int session_release(struct inode *inode, struct file *file)
{
	pfnmap_end(file->private_data);
	kfree(file->private_data);
	return 0;
}

static ssize_t session_write(struct file *file, const char __user *data, size_t size, loff_t *at)
{
	struct session *session = file->private_data;
	char *line;
	int err;

	if (size > LONGEST_COMMAND)
		return -E2BIG;
	line = memdup_user_nul(data, size);
	if (IS_ERR(line))
		return PTR_ERR(line);
	mutex_lock(&session->lock);
	session->answer[0] = '\0';
	session->position = 0;
	err = command_run(session, line);
	strlcat(session->answer, "\n", sizeof(session->answer));
	mutex_unlock(&session->lock);
	kfree(line);
	return err ?: size;
}

static ssize_t session_read(struct file *file, char __user *data, size_t size, loff_t *at)
{
	struct session *session = file->private_data;
	ssize_t done;

	mutex_lock(&session->lock);
	done = simple_read_from_buffer(data, size, &session->position, session->answer,
				       strlen(session->answer));
	mutex_unlock(&session->lock);
	return done;
}

static const struct file_operations session_operations = {
	.owner = THIS_MODULE,
	.open = session_open,
	.release = session_release,
	.write = session_write,
	.read = session_read,
};

static struct miscdevice control = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "fake_gpu",
	.fops = &session_operations,
};

static int __init fake_gpu_init(void)
{
	int err = find_symbols() ?: misc_register(&control);

	/* As the user of a real device would */
	if (!err)
		__module_get(amdgpu);
	return err;
}

static void __exit fake_gpu_exit(void)
{
	misc_deregister(&control);
	processes_exit();
	devices_exit();
	module_put(amdgpu);
}

module_init(fake_gpu_init);
module_exit(fake_gpu_exit);
MODULE_DESCRIPTION("Drives amdgpu with made-up devices, for gputrace's tests");
MODULE_LICENSE("Dual BSD/GPL");
