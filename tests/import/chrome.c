/* What each part of a Chrome trace becomes. */
#include "import/describe.h"

#define ASSERT_READS(json, expected) ck_assert_str_eq(describe_json(json), expected)

TEST(slices_keep_their_names_arguments_and_extras)
{
    ASSERT_READS("[{'ph':'B','name':'a','cat':'c','ts':1,'pid':1,'tid':2,'args':{'n':-3,'f':0.5,"
                 "'u':18446744073709551615,'l':[true,null,'x'],'m':{'':{}}}},"
                 "{'ph':'X','name':'b','ts':2,'dur':1.5,'tts':7,'tdur':1,'cname':'bad'},"
                 "{'ph':'X','name':'open','ts':3,'dur':-1,'args':[1]},"
                 "{'ph':'E','name':'','ts':4,'pid':1,'tid':2,'args':{}}]",
                 "1000 1/2 span_begin name=a category=c "
                 "args={n:-3,f:0.5f,u:18446744073709551615,l:[yes,null,x],m:{:{}}}\n"
                 "2000 0/0 span name=b duration_ns=1500 thread_time_ns=7000 "
                 "thread_duration_ns=1000 color=bad\n"
                 "3000 0/0 span name=open args={value:[1]}\n"
                 "4000 1/2 span_end\n");
}

TEST(a_duration_that_is_no_number_is_reported)
{
    ASSERT_READS("[{'ph':'X','name':'a','ts':1,'dur':NaN}]",
                 "1000 0/0 span name=a\n"
                 "warning: t: ignored 1 duration that could not be read as a number\n");
}

TEST(times_are_exact_to_a_nanosecond)
{
    ASSERT_READS("[{'ph':'i','ts':1695835542513910.002},{'ph':'i','ts':'1695835542513910.001'},"
                 "{'ph':'i','ts':1.695835542513910003e15},{'ph':'i','ts':-2.5},"
                 "{'ph':'i','ts':1e400},{'ph':'i','ts':'soon'},{'ph':'i'}]",
                 "-2500 0/0 instant name=\n"
                 "1695835542513910001 0/0 instant name=\n"
                 "1695835542513910002 0/0 instant name=\n"
                 "1695835542513910003 0/0 instant name=\n"
                 "warning: t: skipped 3 events with no usable phase, time, id or value\n");
}

TEST(on_a_tie_the_longest_span_comes_first_and_the_rest_keep_their_order)
{
    ASSERT_READS("[{'ph':'i','name':'i','ts':5},{'ph':'X','name':'short','ts':5,'dur':1},"
                 "{'ph':'X','name':'twin','ts':5,'dur':1},{'ph':'X','name':'long','ts':5,'dur':9},"
                 "{'ph':'X','name':'next','ts':20,'dur':1},{'ph':'B','name':'b','ts':20},"
                 "{'ph':'E','ts':20},{'ph':'B','name':'c','ts':20}]",
                 "5000 0/0 span name=long duration_ns=9000\n"
                 "5000 0/0 span name=short duration_ns=1000\n"
                 "5000 0/0 span name=twin duration_ns=1000\n"
                 "5000 0/0 instant name=i\n"
                 "20000 0/0 span_begin name=b\n"
                 "20000 0/0 span_end\n"
                 "20000 0/0 span name=next duration_ns=1000\n"
                 "20000 0/0 span_begin name=c\n");
}

TEST(distinct_ids_never_merge)
{
    ASSERT_READS("[{'ph':'i','ts':1,'pid':'GPU','tid':'07'},{'ph':'i','ts':2,'pid':1,'tid':'7'},"
                 "{'ph':'i','ts':3,'pid':1,'tid':1000000000},{'ph':'i','ts':4,'pid':1,'tid':-1},"
                 "{'ph':'i','ts':5,'pid':1,'tid':18446744073709551615},"
                 "{'ph':'i','ts':6,'pid':1.0,'tid':''}]",
                 "1000 1000000001/1000000002 process_name label=GPU\n"
                 "1000 1000000001/1000000002 thread_name label=07\n"
                 "1000 1/1000000003 thread_name label=18446744073709551615\n"
                 "1000 1000000001/1000000002 instant name=\n"
                 "2000 1/7 instant name=\n"
                 "3000 1/1000000000 instant name=\n"
                 "4000 1/-1 instant name=\n"
                 "5000 1/1000000003 instant name=\n"
                 "6000 1/1000000004 instant name=\n");
}

TEST(names_come_first_wherever_they_stand)
{
    ASSERT_READS("{'traceEvents':[{'ph':'I','name':'x','s':'g','ts':9,'pid':1,'tid':2},"
                 "{'ph':'M','name':'thread_name','pid':1,'tid':2,'args':{'name':'main'}},"
                 "{'ph':'M','name':'process_sort_index','pid':1,'ts':0,'args':{'sort_index':'-5'}},"
                 "{'ph':'M','name':'num_cpus','pid':1,'args':{'number':4}}],"
                 "'otherData':{'v':'1'},'beginningOfTime':1000}",
                 "9000 1/2 thread_name name=main\n"
                 "9000 1/0 process_name sort_index=-5\n"
                 "9000 1/0 metadata key=chrome.num_cpus value= args={number:4}\n"
                 "9000 clock_sync realtime_ns=1009000\n"
                 "9000 metadata key=chrome.otherData value= args={v:1}\n"
                 "9000 1/2 instant name=x scope=2\n");
}

TEST(a_counter_has_a_series_for_each_number)
{
    ASSERT_READS("[{'ph':'C','name':'heap','ts':1,'args':{'used':3,'free':'0.25','why':'none'}},"
                 "{'ph':'C','name':'depth','ts':2,'args':{'value':-4}},"
                 "{'ph':'C','name':'queue','id':7,'ts':3,'args':{'queue':1}}]",
                 "1000 0/0 counter name=heap used value=3\n"
                 "1000 0/0 counter_double name=heap free value=0.25f\n"
                 "2000 0/0 counter name=depth value=-4\n"
                 "3000 0/0 counter name=queue 7 value=1\n");
}

TEST(flows_take_hex_ids_and_say_where_they_bind)
{
    ASSERT_READS("[{'ph':'s','name':'f','id':'10','ts':1},{'ph':'t','name':'f','id':16,'ts':2},"
                 "{'ph':'X','name':'x','ts':3,'dur':1,'bind_id':'0x0','flow_out':true},"
                 "{'ph':'f','name':'f','id':'0x10','ts':3},"
                 "{'ph':'f','name':'g','id':0,'bp':'e','ts':4}]",
                 "1000 0/0 flow_begin name=f id=16 scope=2\n"
                 "2000 0/0 flow_step name=f id=16 scope=2\n"
                 "3000 0/0 flow_end name=f id=16 scope=2 bind_next=yes\n"
                 "3000 0/0 span name=x duration_ns=1000\n"
                 "3000 0/0 flow_begin name=flow id=0 scope=2\n"
                 "4000 0/0 flow_end name=g id=0 scope=2\n");
}

/* The id of the event on that line of a description. */
static uint64_t id_on_line(const char *description, int line)
{
    while (line--)
        description = strchr(description, '\n') + 1;
    return strtoull(strstr(description, " id=") + 4, NULL, 10);
}

TEST(async_ids_tell_apart_what_chrome_does)
{
    const char *read = describe_json(
        "[{'ph':'b','id':'12','ts':1},{'ph':'n','id2':{'local':'0xc'},'ts':2},"
        "{'ph':'b','id':12,'scope':'s','ts':3},{'ph':'e','id':'0xc','scope':'s','ts':4},"
        "{'ph':'S','name':'a','cat':'first','id':12,'ts':5},{'ph':'S','name':'b','id':12,'ts':6},"
        "{'ph':'F','name':'a','cat':'other','id':12,'ts':7}]");
    ASSERT_HOLDS(read, "1000 0/0 async_begin name= id=12 scope=2\n"
                       "2000 0/0 async_instant name= id=12 scope=1\n");
    ck_assert(id_on_line(read, 2) != 12 && id_on_line(read, 2) == id_on_line(read, 3));
    ck_assert(id_on_line(read, 4) != id_on_line(read, 5));
    ck_assert(id_on_line(read, 4) == id_on_line(read, 6));
    ASSERT_HOLDS(read, "async_end name=a category=first");
    ASSERT_HOLDS(read, "original_id=0xc id_scope=s\n");
}

TEST(work_is_read_back_from_arguments)
{
    ASSERT_READS("[{'ph':'X','name':'a','ts':1,'args':{'work':5,'n':[1],'work_unit':'FLOP',"
                 "'rate':'x','z':2}},{'ph':'X','name':'b','ts':2,'args':{'work_unit':3}}]",
                 "1000 0/0 span name=a args={n:[1],z:2} work=5f work_unit=FLOP\n"
                 "2000 0/0 span name=b args={work_unit:3}\n");
}

TEST(samples_find_their_frames_and_their_process)
{
    ASSERT_READS("{'samples':[{'ts':'2','tid':'7','sf':2.0,'cpu':'-1','weight':'3'}],"
                 "'stackFrames':{'1':{'name':'main','category':'app'},"
                 "'2':{'name':'leaf','parent':'1','line':4}},"
                 "'traceEvents':[{'ph':'P','ts':3,'pid':6,'tid':7,'stack':['0x1','0x2']}]}",
                 "0 symbol address=4096 inline_depth=0 name=main module=app\n"
                 "0 symbol address=4112 inline_depth=0 name=leaf line=4\n"
                 "0 symbol address=4128 inline_depth=0 name=0x1\n"
                 "0 symbol address=4144 inline_depth=0 name=0x2\n"
                 "2000 6/7 sample stack=<1010 1000> weight=3f\n"
                 "3000 6/7 sample stack=<1030 1020>\n");
}

TEST(a_sample_of_no_weight_took_no_cpu_time)
{
    ASSERT_READS("{'samples':[{'ts':1,'weight':0}]}",
                 "1000 0/0 sample stack=<> period_ns=0 weight=0f\n");
}

TEST(a_cycle_of_frames_is_cut)
{
    ASSERT_HOLDS(describe_json("{'samples':[{'ts':1,'sf':1}],'stackFrames':{'1':{'parent':1}}}"),
                 "cut 1 stack to the limit of 1024 frames");
}

TEST(fuchsia_gives_names_and_context_switches)
{
    ASSERT_READS(
        "{'systemTraceEvents':{'events':[{'ph':'k','ts':1,'cpu':3,'in':{'pid':1,'tid':3},"
        "'out':{'pid':1,'tid':2,'state':1}},{'ph':'w','ts':2,'tid':2,'cpu':0},"
        "{'ph':'k','ts':3,'out':{'pid':1,'tid':3,'state':3}},{'ph':'p','pid':1,'name':'p'},"
        "{'ph':'t','pid':1,'tid':2,'name':'t'}],'type':'fuchsia'}}",
        "1000 1/1 process_name name=p\n"
        "1000 1/2 thread_name name=t\n"
        "1000 1/2 switch_out preempted=yes cpu=3 state=running\n"
        "1000 1/3 switch_in cpu=3\n"
        "2000 1/2 instant name=wakeup category=sched args={cpu:0}\n"
        "3000 1/3 switch_out preempted=no state=blocked\n");
}

TEST(ftrace_text_gives_switches_and_markers)
{
    ASSERT_READS("{'systemTraceEvents':'# tracer: nop\\n"
                 "  my-app 2-12  (   10) [001] d..3  5.000001: tracing_mark_write: B|10|a|b\\n"
                 "  <...>-12 [001] 5.000002: tracing_mark_write: E\\n"
                 "  <...>-12 [001] 5.000003: sched_switch: prev_comm=x prev_pid=12 prev_prio=1 "
                 "prev_state=R+ ==> next_comm=swapper next_pid=0 next_prio=1\\n"
                 "  <idle>-0 (-----) [002] 5.000004: cpu_idle: state=1\\n"
                 "  <idle>-0 (-----) [002] 5.000005: tracing_mark_write: C|10|n|2'}",
                 "5000001000 10/12 thread_name name=my-app 2\n"
                 "5000001000 10/12 span_begin name=a|b\n"
                 "5000002000 10/12 span_end\n"
                 "5000003000 10/12 switch_out preempted=yes cpu=1 state=R+\n"
                 "5000005000 10/0 counter_double name=n value=2f\n"
                 "warning: t: skipped 1 line of ftrace text\n");
}

TEST(what_is_unknown_is_skipped_and_counted)
{
    ASSERT_READS("{'extra':[{}],'traceEvents':[{'ph':'O','ts':1},{'ph':'N','ts':1},7,"
                 "{'ph':'i','ts':1,'mystery':{'ph':'X'}}]}",
                 "1000 0/0 instant name=\n"
                 "warning: t: skipped 2 events of unknown phase: N O\n"
                 "warning: t: skipped 2 unknown keys, such as 'extra'\n"
                 "warning: t: skipped 1 event with no usable phase, time, id or value\n");
}
